// What HIP programs do beyond the conformance suite. Each argument is one step, NAME or NAME=COUNT.
// Most print a number that depends on the order of all their work.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <numeric>
#include <semaphore>
#include <span>
#include <thread>
#include <vector>

#include "workloads/hip_device.h"

// HIP exports it for roctracer, and no public header has it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void hipRegisterTracerCallback(int (*function)(uint32_t domain, uint32_t operation,
                                                          void* data));

namespace workload {
namespace {

constexpr unsigned kValues = 256;
constexpr size_t kBytes = kValues * sizeof(uint32_t);

// HIP runs a host function after its launch and before a wait for it returns. ThreadSanitizer
// cannot see into HIP, so this tells it.
void HandOver() {
  static std::atomic<unsigned> count = 0;
  ++count;
}

template <class Function>
void Call(hipStream_t stream, Function& function) {
  const auto call = [](void* data) {
    HandOver();
    (*static_cast<Function*>(data))();
    HandOver();
  };
  HandOver();
  Check(hipLaunchHostFunc(stream, call, &function));
}

hipEvent_t Record(hipStream_t stream) {
  hipEvent_t event = nullptr;
  Check(hipEventCreate(&event));
  Check(hipEventRecord(event, stream));
  return event;
}

// Numbers on the GPU, their copy in pinned memory, and a stream for both.
class Values {
 public:
  Values() {
    Check(hipMalloc(&device_, kBytes));
    Check(hipHostMalloc(&host_, kBytes, hipHostMallocDefault));
    std::iota(host().begin(), host().end(), 1);
  }
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;
  ~Values() {
    std::ignore = hipStreamDestroy(stream_);
    std::ignore = hipFree(device_);
    std::ignore = hipHostFree(host_);
  }

  hipStream_t stream() const { return stream_; }
  void* device() const { return device_; }
  std::span<uint32_t> host() const { return {static_cast<uint32_t*>(host_), kValues}; }

  void Upload() { Check(hipMemcpyAsync(device_, host_, kBytes, hipMemcpyHostToDevice, stream_)); }
  void Download() { Check(hipMemcpyAsync(host_, device_, kBytes, hipMemcpyDeviceToHost, stream_)); }
  void Mix(unsigned salt, hipStream_t on) { Launch(mix, 1, kValues, on, device_, salt); }
  void Mix(unsigned salt) { Mix(salt, stream_); }

  void Wait() {
    Check(hipStreamSynchronize(stream_));
    HandOver();
  }

  void Print() {
    Download();
    Wait();
    const auto fold = [](uint32_t sum, uint32_t value) { return (sum * 7) + value; };
    std::cout << std::accumulate(host().begin(), host().end(), uint32_t{0}, fold) << '\n';
  }

 private:
  hipStream_t stream_ = NewStream();
  void* device_ = nullptr;
  void* host_ = nullptr;
};

// Holds up the one thread on which the runtime calls host functions and all its other handlers.
class BlockedHandlers {
 public:
  explicit BlockedHandlers(hipStream_t stream) : stream_(stream) {
    Call(stream_, block_);
    entered_.acquire();
  }
  BlockedHandlers(const BlockedHandlers&) = delete;
  BlockedHandlers& operator=(const BlockedHandlers&) = delete;
  ~BlockedHandlers() {
    released_.release();
    std::ignore = hipStreamSynchronize(stream_);
    HandOver();
  }

 private:
  hipStream_t stream_;
  std::binary_semaphore entered_{0};
  std::binary_semaphore released_{0};
  std::function<void()> block_ = [this] { entered_.release(), released_.acquire(); };
};

// More of them than HIP has queues, each waiting for an event of the one before.
void Streams(unsigned count) {
  Values values;
  values.Upload();
  hipEvent_t latest = Record(values.stream());
  for (unsigned index = 0; index < count; ++index) {
    hipStream_t stream = NewStream();
    Check(hipStreamWaitEvent(stream, latest, 0));
    Launch(nap, 1, 1, stream, 200U);
    values.Mix(index, stream);
    latest = Record(stream);
  }
  Check(hipStreamWaitEvent(values.stream(), latest, 0));
  values.Print();
}

// Prints the nanoseconds between two events around a kernel.
void Events(unsigned microseconds) {
  hipStream_t stream = NewStream();
  hipEvent_t start = Record(stream);
  Launch(nap, 1, 1, stream, microseconds);
  hipEvent_t end = Record(stream);
  Check(hipEventSynchronize(end));
  float milliseconds = 0;
  Check(hipEventElapsedTime(&milliseconds, start, end));
  std::cout << static_cast<uint64_t>(milliseconds * 1e6) << '\n';
}

// With a branch, copies and a host function.
void Graph(unsigned replays) {
  Values values;
  hipStream_t branch = NewStream();
  auto bump = [&] { ++values.host()[0]; };
  hipGraphExec_t graph = Capture(values.stream(), [&] {
    values.Upload();
    values.Mix(1);
    Check(hipStreamWaitEvent(branch, Record(values.stream()), 0));
    Launch(tock, 2, 32, branch);
    values.Mix(2);
    Check(hipStreamWaitEvent(values.stream(), Record(branch), 0));
    values.Download();
    Call(values.stream(), bump);
  });
  for (unsigned done = 0; done < replays; ++done) Check(hipGraphLaunch(graph, values.stream()));
  values.Wait();
  values.Upload();
  values.Print();
}

// In each round a host function waits for the program, which waits for work on another stream.
void HostFunctions(unsigned rounds) {
  Values values;
  hipStream_t other = NewStream();
  unsigned calls = 0;
  auto bump = [&] { values.host()[0] += ++calls; };
  for (unsigned round = 0; round < rounds; ++round) {
    {
      const BlockedHandlers blocked(other);
      values.Upload();
      values.Mix(round);
      values.Download();
      values.Wait();
    }
    Call(values.stream(), bump);
    values.Wait();
  }
  std::cout << calls << '\n';
  values.Upload();
  values.Print();
}

// Fills a queue while the runtime's thread is held up. ROC_AQL_QUEUE_SIZE makes that quick.
void Backlog(unsigned kernels) {
  Values values;
  hipStream_t other = NewStream();
  values.Upload();
  values.Mix(0);
  values.Wait();
  const BlockedHandlers blocked(other);
  Launch(nap, 1, 1, values.stream(), 50'000U);
  for (unsigned index = 0; index < kernels; ++index) values.Mix(index);
  values.Print();
}

// Stream-ordered memory, and the fills and copies that HIP makes with kernels of its own.
void Pool(unsigned rounds) {
  Values values;
  for (unsigned round = 0; round < rounds; ++round) {
    void* block = nullptr;
    Check(hipMallocAsync(&block, 3 << 20, values.stream()));
    Check(hipMemsetAsync(block, static_cast<int>(round), 3 << 20, values.stream()));
    Launch(mix, 1, kValues, values.stream(), block, round);
    Check(hipMemcpyAsync(values.device(), block, kBytes - 3, hipMemcpyDeviceToDevice,
                         values.stream()));
    Check(hipFreeAsync(block, values.stream()));
  }
  values.Print();
}

void Scratch(unsigned rounds) {
  Values values;
  values.Upload();
  for (const char* kernel : {&deep, &deep, &deeper, &deep}) Launch(*kernel, 2, 32, values.stream());
  for (unsigned round = 0; round < rounds; ++round) {
    Launch(huge, 2, 32, values.stream());
    values.Mix(round);
  }
  values.Print();
}

// Has HIP time its kernels as it does for roctracer, which torch.profiler uses up to ROCm 7.1.
// Prints the nanoseconds of each.
void Trace(unsigned /*count*/) {
  struct Activity {
    uint32_t domain, kind, operation;
    uint64_t correlation, start, end;
  };
  constexpr uint32_t kOperations = 2;
  constexpr uint32_t kDispatch = 0;
  hipRegisterTracerCallback([](uint32_t domain, uint32_t operation, void* data) {
    if (domain != kOperations || operation != kDispatch) return -1;
    if (const auto* activity = static_cast<const Activity*>(data)) {
      std::printf("%lu\n", activity->end - activity->start);
    }
    return 0;
  });
}

void Naps(unsigned count) {
  hipStream_t stream = NewStream();
  for (unsigned index = 1; index <= count; ++index) Launch(nap, 1, 1, stream, 100 * index);
  Check(hipStreamSynchronize(stream));
  Check(hipStreamDestroy(stream));
}

// A loop whose GPU waits for the host.
void Train(unsigned steps) {
  Values values;
  for (unsigned step = 0; step < steps; ++step) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    values.Upload();
    for (int layer = 0; layer < 4; ++layer) Launch(nap, 1, 1, values.stream(), 1000U);
    values.Mix(step);
    values.Download();
    values.Wait();
  }
  values.Print();
}

}  // namespace
}  // namespace workload

int main(int argc, char** argv) try {
  using namespace workload;
  const std::map<std::string, void (*)(unsigned)> steps{
      {"streams", Streams},
      {"events", Events},
      {"graph", Graph},
      {"host_functions", HostFunctions},
      {"backlog", Backlog},
      {"pool", Pool},
      {"scratch", Scratch},
      {"trace", Trace},
      {"naps", Naps},
      {"train", Train},
      {"overwrite_tools", [](unsigned) { setenv("HSA_TOOLS_LIB", "", 1); }},
  };
  for (const std::string word : std::span(argv + 1, argv + argc)) {
    const size_t equals = word.find('=');
    const auto count = equals == std::string::npos ? 0 : std::stoul(word.substr(equals + 1));
    steps.at(word.substr(0, equals))(static_cast<unsigned>(count));
  }
} catch (const std::exception& error) {
  std::cerr << "hip_steps: " << error.what() << '\n';
  return 99;
}
