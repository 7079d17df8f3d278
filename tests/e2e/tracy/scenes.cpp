// Plays the scene that each line of its input names, with the Tracy adapter, and answers with a
// line. Tracy's client broadcasts once it is loaded, so only tracy_lab.py may start this.

#include <common/TracyProtocol.hpp>
#include <gpurec/tracy.hpp>
#include <sys/wait.h>
#include <tracy/Tracy.hpp>
#include <unistd.h>

#include <future>
#include <iostream>
#include <thread>

#include "record/sdk/fake_device.cpp"

namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

const void* At(uintptr_t address) { return reinterpret_cast<const void*>(address); }
gpurec_pool* Pool(const char* name) { return gpurec_pool_open(name, GPUREC_LEVEL_BACKING); }

gpurec_zone BeginRange(const char* name) {
  gpurec_site site = GPUREC_SITE(name, "", "", 0);
  return gpurec_range_begin(&site);
}

struct Queue {
  explicit Queue(const char* name) : stream(gpurec::MakeStream(device.Interface(), name)) {}

  void Kernel(nanoseconds time) { Kernel(list, time); }
  void Kernel(const gpurec::List& on, nanoseconds time) {
    GPUREC_STREAM_ZONE(on.get(), GPUREC_VERBOSITY_COARSE, "kernel");
    device.Work(time);
  }
  void Collect() const { gpurec_list_collect(list.get(), GPUREC_WAIT); }

  gpurec::testing::FakeDevice device;
  gpurec::Stream stream;
  gpurec::List list = gpurec::MakeList(stream);
};

void Step(Queue& compute, Queue& copies, int step) {
  GPUREC_STEP("step");
  GPUREC_ZONE("frame");
  const gpurec_zone first = BeginRange("request a");
  const gpurec_zone second = BeginRange("request b");
  gpurec_alloc(Pool("arena"), At(0), 1000 + step);
  {
    GPUREC_ZONE_NAMED(("layer " + std::to_string(step % 3)).c_str());
    GPUREC_STREAM_ZONE(compute.list.get(), GPUREC_VERBOSITY_COARSE, "pass");
    compute.Kernel(7us * (step + 1));
    compute.Kernel(3us);
    copies.Kernel(11us);
    std::this_thread::sleep_for(100us * (step + 1));
  }
  gpurec_range_end(first);
  GPUREC_MARK("submitted");
  GPUREC_COUNTER("depth", step * 0.5);
  compute.Collect();
  std::thread([&] {
    GPUREC_ZONE("collect");
    copies.Collect();
    gpurec_range_end(second);
  }).join();
  gpurec_free(Pool("arena"), At(0));
}

// One of everything that has a begin and an end, on a thread of its own, inside a zone of Tracy's.
void Hold(std::promise<void> held, std::future<void> released) {
  ZoneScopedN("own");
  GPUREC_ZONE("held");
  const gpurec_zone range = BeginRange("held range");
  gpurec_alloc(Pool("weights"), At(0x1000), 4096);
  held.set_value();
  released.wait();
  {
    GPUREC_ZONE("inside");
  }
  gpurec_free(Pool("weights"), At(0x1000));
  gpurec_range_end(range);
}

void Hammer(const std::stop_token& stop) {
  Queue queue("hammer");
  while (!stop.stop_requested()) {
    GPUREC_ZONE("hammer");
    const gpurec_zone range = BeginRange("blow");
    gpurec_alloc(Pool("anvil"), At(0x2000), 64);
    queue.Kernel(1us);
    queue.Collect();
    std::this_thread::sleep_for(200us);
    gpurec_range_end(range);
  }
}

// More than Tracy has query ids for, and then a zone from three seconds before them.
void Flood(Queue& queue) {
  const gpurec::List late = gpurec::MakeList(queue.stream);
  queue.Kernel(late, 5us);
  for (int round = 0; round < 33; ++round) {
    for (int count = 0; count < 1000; ++count) queue.Kernel(100us);
    queue.Collect();
  }
  gpurec_list_collect(late.get(), GPUREC_WAIT);
}

void Abuse(Queue& queue) {
  gpurec_alloc(Pool("heap"), At(0x10), 1);
  gpurec_alloc(Pool("heap"), At(0x10), 2);
  gpurec_free(Pool("heap"), At(0x10));
  gpurec_free(Pool("heap"), At(0x10));
  gpurec_site outer = GPUREC_SITE("outer", nullptr, nullptr, 0);
  gpurec_site forgotten = GPUREC_SITE("forgotten", nullptr, nullptr, 0);
  const gpurec_zone zone = gpurec_zone_begin(&outer);
  gpurec_zone_begin(&forgotten);
  gpurec_zone_end(zone);
  gpurec_zone_end(zone);
  {
    GPUREC_ZONE_NAMED(std::string(70000, 'x').c_str());
  }
  GPUREC_STREAM_ZONE_BEGIN(queue.list.get(), GPUREC_VERBOSITY_COARSE, "lost");
  queue.Kernel(9us);
  queue.device.failing = {"record"};
  GPUREC_STREAM_ZONE_END(queue.list.get());
  queue.device.failing = {};
  queue.Collect();
}

int Fork(Queue& compute, Queue& copies) {
  const pid_t child = fork();
  if (child == 0) {
    Step(compute, copies, 0);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

void Play() {
  auto adapter = std::make_unique<gpurec::TracyAdapter>();
  Queue compute("compute");
  Queue copies("copies");
  std::promise<void> release;
  std::jthread holder;
  std::jthread hammer;
  std::string scene;
  for (int number = 0; std::cin >> scene >> number;) {
    uint64_t answer = 0;
    if (scene == "steps") {
      for (int step = 0; step < number; ++step) Step(compute, copies, step);
    } else if (scene == "hold") {
      std::promise<void> held;
      const std::future<void> holding = held.get_future();
      holder = std::jthread(Hold, std::move(held), (release = {}).get_future());
      holding.wait();
    } else if (scene == "release") {
      release.set_value();
      holder.join();
    } else if (scene == "hammer") {
      hammer = std::jthread(Hammer);
    } else if (scene == "flood") {
      Flood(compute);
    } else if (scene == "names") {
      for (int name = 0; name < number; ++name) {
        GPUREC_ZONE_NAMED(std::to_string(name).c_str());
      }
    } else if (scene == "abuse") {
      Abuse(compute);
    } else if (scene == "fork") {
      answer = Fork(compute, copies);
    } else if (scene == "remove") {
      adapter.reset();
    } else if (scene == "add") {
      adapter = std::make_unique<gpurec::TracyAdapter>(number);
    } else if (scene == "skipped") {
      answer = adapter->skipped_zones();
    } else if (scene == "ping") {
      FrameMarkNamed(strdup(("ping " + std::to_string(number) + ".").c_str()));
    } else {
      std::abort();
    }
    std::cout << answer << std::endl;
  }
}

}  // namespace

int main() {
#ifdef TRACY_MANUAL_LIFETIME
  tracy::StartupProfiler();
#endif
  // What the relay needs to find its way through this client's messages.
  std::cout << tracy::ProtocolVersion << ' ' << sizeof(tracy::WelcomeMessage);
  for (const size_t size : tracy::QueueDataSize) std::cout << ' ' << size;
  std::cout << std::endl;
  Play();
#ifdef TRACY_MANUAL_LIFETIME
  tracy::ShutdownProfiler();
#endif
}
