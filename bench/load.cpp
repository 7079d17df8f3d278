// A load for benchmarks, on the SDK and the stand-in for CUDA. Each argument is a step, which makes
// N of one thing: load kernels=1000 threads=50. With no arguments it lists them.

#include <gpurec/gpurec.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <latch>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "workloads/cuda_module.h"

namespace {

using workload::Check;

constexpr size_t kBurst = 500;
constexpr size_t kBlockBytes = 256;

// What the steps do. CUDA starts with the first that needs it.
// Threads: a step may use it from its own threads, one at a time.
class Load {
 public:
  void SetNap(size_t microseconds) { nap_ = std::chrono::microseconds(microseconds); }

  void Kernels(size_t count) {
    Repeat(count, [&](size_t index) {
      Launch(Main());
      if ((index + 1) % kBurst == 0) Wait();
    });
    Wait();
  }

  void KernelNames(size_t count) {
    Repeat(count, [&](size_t index) {
      Launch(Main(), "kernel_" + std::to_string(index));
      if ((index + 1) % kBurst == 0) Wait();
    });
    Wait();
  }

  // The first kernel outlasts the launching of the others, unless the machine is very busy.
  void Queue(size_t count) {
    const auto launching = (count / kBurst * nap_) + (count * std::chrono::microseconds(5));
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(launching).count();
    Launch(Main(), "lasting", static_cast<unsigned>(milliseconds));
    Repeat(count, [&](size_t) { Launch(Main()); });
    Wait();
  }

  void Streams(size_t count) {
    Repeat(count, [&](size_t) {
      CUstream stream = OpenStream();
      Launch(stream);
      Check(cuStreamSynchronize(stream));
      Check(cuStreamDestroy(stream));
    });
  }

  void Steps(size_t count) {
    Repeat(count, [&](size_t) {
      GPUREC_STEP("step");
      GPUREC_ZONE("forward");
      const void* block = Allocate();
      for (const char* kernel : {"tick", "tock", "tick"}) Launch(Main(), kernel);
      Wait();
      gpurec_free(Pool(), block);
    });
  }

  void Zones(size_t count) {
    Repeat(count, [](size_t) { GPUREC_ZONE("zone"); });
  }

  void ZoneNames(size_t count) {
    Repeat(count, [](size_t index) {
      const std::string name = "request " + std::to_string(index);
      GPUREC_ZONE_NAMED(name.c_str());
    });
  }

  void Ranges(size_t count) {
    GPUREC_STATIC_SITE(site, "request");
    std::vector<gpurec_zone> open(count);
    Repeat(count, [&](size_t index) { open[index] = gpurec_range_begin(&site); });
    Repeat(count, [&](size_t index) { gpurec_range_end(open[index]); });
  }

  void Allocations(size_t count) {
    Repeat(count, [&](size_t) { Allocate(); });
  }

  void Threads(size_t count) {
    Main();
    for (size_t done = 0; done < count; ++done) {
      std::jthread([&] { ZoneWithKernel(); }).join();
      std::this_thread::sleep_for(nap_ / 10);
    }
    Wait();
  }

  void IdleThreads(size_t count) {
    Main();
    for (size_t done = 0; done < count; ++done) {
      auto recorded = std::make_shared<std::latch>(1);
      std::thread([this, recorded] {
        ZoneWithKernel();
        recorded->count_down();
        for (;;) pause();
      }).detach();
      recorded->wait();
      std::this_thread::sleep_for(nap_ / 10);
    }
    Wait();
  }

  static void Processes(size_t count) {
    for (size_t done = 0; done < count; ++done) {
      const pid_t child = fork();
      if (child == 0) {
        {
          GPUREC_ZONE("child");
        }
        _exit(0);
      }
      int status = 0;
      if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
        throw std::runtime_error("a child failed");
      }
    }
  }

 private:
  // Naps after each burst, so that the collector keeps up.
  void Repeat(size_t count, const std::function<void(size_t)>& work) const {
    for (size_t index = 0; index < count; ++index) {
      work(index);
      if ((index + 1) % kBurst == 0) std::this_thread::sleep_for(nap_);
    }
  }

  const workload::CudaModule& Module() { return module_ ? *module_ : module_.emplace(); }

  CUstream OpenStream() {
    Module();
    CUstream stream = nullptr;
    Check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
  }

  CUstream Main() { return main_ != nullptr ? main_ : main_ = OpenStream(); }
  void Wait() { Check(cuStreamSynchronize(Main())); }

  void Launch(CUstream stream, const std::string& kernel = "tick", unsigned blocks = 1) {
    Check(cuLaunchKernel(Module().Function(kernel), blocks, 1, 1, 32, 1, 1, 0, stream, nullptr,
                         nullptr));
  }

  void ZoneWithKernel() {
    GPUREC_ZONE("zone");
    Launch(Main());
  }

  gpurec_pool* Pool() {
    return pool_ != nullptr ? pool_ : pool_ = gpurec_pool_open("blocks", GPUREC_LEVEL_BACKING);
  }

  const void* Allocate() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): only the address is recorded.
    const auto* block = reinterpret_cast<const void*>(address_ += kBlockBytes);
    gpurec_alloc(Pool(), block, kBlockBytes);
    return block;
  }

  std::chrono::microseconds nap_{2000};
  std::optional<workload::CudaModule> module_;
  CUstream main_ = nullptr;
  gpurec_pool* pool_ = nullptr;
  uintptr_t address_ = 0;
};

struct Step {
  std::string_view name;
  std::string_view meaning;
  std::function<void(Load&, size_t)> run;
};

std::vector<Step> AllSteps() {
  return {
      {"kernels", "kernels, with a wait after every 500", &Load::Kernels},
      {"kernel_names", "kernels, each of its own name", &Load::KernelNames},
      {"queue", "kernels that queue behind a long one, and then one wait", &Load::Queue},
      {"streams", "streams that are made, given a kernel and destroyed", &Load::Streams},
      {"steps", "marked steps of a zone, an allocation and three kernels", &Load::Steps},
      {"zones", "zones", &Load::Zones},
      {"zone_names", "zones, each of its own name", &Load::ZoneNames},
      {"ranges", "ranges, all open at once, that end in the order they began", &Load::Ranges},
      {"allocations", "allocations that are never freed", &Load::Allocations},
      {"threads", "threads in turn, which end after a zone and a kernel", &Load::Threads},
      {"idle_threads", "such threads that stay, idle, until the end", &Load::IdleThreads},
      {"processes", "forked children in turn, which end after a zone",
       [](Load&, size_t count) { Load::Processes(count); }},
      {"nap", "microseconds to nap after every 500 of a thing; 2000 at first", &Load::SetNap},
      {"sleep", "milliseconds of nothing",
       [](Load&, size_t count) { std::this_thread::sleep_for(std::chrono::milliseconds(count)); }},
  };
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<Step> steps = AllSteps();
  if (argc < 2) {
    for (const Step& step : steps) std::cout << step.name << "=N\t" << step.meaning << '\n';
  }
  Load load;
  for (const std::string word : std::span(argv, static_cast<size_t>(argc)).subspan(1)) {
    const size_t equals = word.find('=');
    const auto step = std::ranges::find(steps, word.substr(0, equals), &Step::name);
    if (step == steps.end() || equals == std::string::npos) {
      throw std::runtime_error(word + " is not a step; run with no arguments for the list");
    }
    step->run(load, std::stoul(word.substr(equals + 1)));
  }
} catch (const std::exception& error) {
  std::cerr << "load: " << error.what() << '\n';
  return 1;
}
