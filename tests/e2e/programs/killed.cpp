// Records events and zones on a stream, and is killed. The arguments are the scene, a count, and
// the file of a session if there is to be one.

#include <gpurec/gpurec.hpp>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

namespace {

void Record(int count, uint64_t bytes) {
  for (int done = 0; done < count; ++done) {
    auto queued = gpurec::Sized<gpurec_queue_event>();
    queued.op = GPUREC_QUEUE_COPY;
    queued.bytes = bytes;
    auto memory = gpurec::Sized<gpurec_memory_event>();
    memory.op = GPUREC_MEMORY_RESERVE;
    memory.bytes = bytes;
    if (gpurec_queue_event_record(&queued) != GPUREC_OK) std::abort();
    if (gpurec_memory_event_record(&memory) != GPUREC_OK) std::abort();
  }
}

void ForBoth(gpurec_status (*call)(gpurec_family)) {
  for (const auto family : {GPUREC_QUEUE_EVENTS, GPUREC_MEMORY_EVENTS}) {
    while (call(family) == GPUREC_NOT_READY) std::this_thread::yield();
  }
}

// Its events are reached at once, until it hangs.
bool hung = false;
gpurec_device Device() {
  auto device = gpurec::Sized<gpurec_device>();
  device.create_event = [](void*, void** event) { return *event = new int64_t, GPUREC_OK; };
  device.destroy_event = [](void*, void* event) { delete static_cast<int64_t*>(event); };
  device.record_event = [](void*, void* event) {
    const int64_t now = std::chrono::steady_clock::now().time_since_epoch().count();
    return *static_cast<int64_t*>(event) = hung ? 0 : now, GPUREC_OK;
  };
  device.query_event = device.wait_event = [](void*, void* event) {
    return *static_cast<int64_t*>(event) != 0 ? GPUREC_OK : GPUREC_NOT_READY;
  };
  device.elapsed_ns = [](void*, void* from, void* to, int64_t* ns) {
    return *ns = *static_cast<int64_t*>(to) - *static_cast<int64_t*>(from), GPUREC_OK;
  };
  return device;
}

void Zones(int count) {
  gpurec::Stream stream = gpurec::MakeStream(Device(), "queue");
  gpurec::List list = gpurec::MakeList(stream);
  for (const std::string name : {"collected", "submitted", "recorded"}) {
    for (int done = 0; done < count; ++done) {
      GPUREC_STREAM_ZONE_NAMED(list.get(), GPUREC_VERBOSITY_COARSE, name.c_str());
    }
    if (name != "recorded") gpurec_list_submit(list.get());
    hung = true;
  }
  GPUREC_STREAM_ZONE(list.get(), GPUREC_VERBOSITY_COARSE, "open");
  raise(SIGKILL);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scene = argv[1];
  const int count = std::atoi(argv[2]);
  auto options = gpurec::Sized<gpurec_session_options>();
  options.path = argc > 3 ? argv[3] : nullptr;
  if (argc > 3 && gpurec_session_start(&options) != GPUREC_OK) return 1;
  gpurec_events_enable(GPUREC_QUEUE_EVENTS, 1 << 17);
  gpurec_events_enable(GPUREC_MEMORY_EVENTS, 1 << 17);
  if (scene == "zones") Zones(count);

  // Their bytes tell the flushed, the cleared and the waiting apart.
  Record(200, 1);
  ForBoth(gpurec_events_flush);
  Record(count, 2);
  ForBoth(gpurec_events_clear);
  Record(count, 3);
  if (scene == "waiting") raise(SIGKILL);

  std::atomic<bool> flushing{false};
  std::thread killer([&] {
    flushing = true;
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    raise(SIGKILL);
  });
  while (!flushing) std::this_thread::yield();
  ForBoth(gpurec_events_flush);
  killer.join();
}
