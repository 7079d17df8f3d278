#include "record/sdk/fake_device.h"

#include <cmath>

namespace gpurec::testing {
namespace {

FakeDevice::Event& EventAt(void* event) { return *static_cast<FakeDevice::Event*>(event); }

}  // namespace

template <class Body>
gpurec_status FakeDevice::Call(void* self, const char* name, Body body) {
  auto& device = *static_cast<FakeDevice*>(self);
  const std::scoped_lock lock(device.mutex_);
  if (device.failing.contains(name)) return GPUREC_ERROR_DEVICE;
  if constexpr (std::is_void_v<decltype(body(device))>) {
    body(device);
    return GPUREC_OK;
  } else {
    return body(device);
  }
}

gpurec_device FakeDevice::Interface() {
  gpurec_device api{.size = sizeof(api), .self = this, .stream_id = 7};
  api.destroy = [](void* self) { static_cast<FakeDevice*>(self)->destroyed = true; };
  api.create_event = [](void* self, void** event) {
    return Call(self, "create",
                [&](FakeDevice& d) { *event = &d.events_.emplace_back(), ++d.live_events; });
  };
  api.destroy_event = [](void* self, void* /*event*/) {
    Call(self, "", [](FakeDevice& d) { --d.live_events; });
  };
  api.record_event = [](void* self, void* event) {
    return Call(self, "record", [&](FakeDevice& d) { ++d.records, d.Enqueue(&EventAt(event)); });
  };
  api.record_idle = [](void* self, void* event) {
    return Call(self, "idle", [&](FakeDevice& d) { EventAt(event).time = d.clock(); });
  };
  api.query_event = [](void* self, void* event) {
    return Call(self, "query", [&](FakeDevice& d) {
      if (d.eager) d.RunLocked();
      return EventAt(event).pending > 0 ? GPUREC_NOT_READY : GPUREC_OK;
    });
  };
  api.wait_event = [](void* self, void* /*event*/) {
    if (const auto& hook = static_cast<FakeDevice*>(self)->on_wait) hook();
    return Call(self, "query", [](FakeDevice& d) { d.RunLocked(); });
  };
  api.elapsed_ns = [](void* self, void* from, void* to, int64_t* ns) {
    return Call(self, "elapsed", [&](FakeDevice& /*d*/) {
      const auto start = EventAt(from).time;
      const auto end = EventAt(to).time;
      if (!start || !end) return GPUREC_ERROR_DEVICE;
      const auto ms = static_cast<float>(static_cast<double>((*end - *start).count()) / 1e6);
      *ns = std::llround(static_cast<double>(ms) * 1e6);
      return GPUREC_OK;
    });
  };
  api.capture_event = [](void* self, void* event, void** node) {
    return Call(self, "add", [&](FakeDevice& d) {
      *node = static_cast<void*>(&d.graph.emplace_back(&EventAt(event)));
    });
  };
  api.add_event_node = [](void* self, void* /*graph*/, void* const* /*after*/, size_t /*count*/,
                          void* event, void** node) {
    return static_cast<FakeDevice*>(self)->Interface().capture_event(self, event, node);
  };
  api.rebind_node = [](void* self, void* /*executable*/, void* node, void* event) {
    return Call(self, "rebind",
                [&](FakeDevice& /*d*/) { *static_cast<Event**>(node) = &EventAt(event); });
  };
  return api;
}

gpurec_graph_api FakeDevice::GraphApi() {
  gpurec_graph_api api{.size = sizeof(api), .self = this};
  api.create = api.end_capture = [](void* self) { return self; };
  api.instantiate = [](void* /*self*/, void* made) { return made; };
  api.launch = [](void* self, void* /*executable*/) {
    static_cast<FakeDevice*>(self)->Launch({});
    return GPUREC_OK;
  };
  api.begin_capture = [](void* self) {
    return Call(self, "", [](FakeDevice& d) { d.graph.clear(); });
  };
  return api;
}

void FakeDevice::Work(Nanoseconds duration) {
  const std::scoped_lock lock(mutex_);
  queue_.emplace_back(nullptr, duration);
}

void FakeDevice::Launch(Nanoseconds work) {
  const std::scoped_lock lock(mutex_);
  for (Event* event : graph) {
    if (event != nullptr) {
      Enqueue(event);
    } else {
      queue_.emplace_back(nullptr, work);
    }
  }
}

void FakeDevice::Run() {
  const std::scoped_lock lock(mutex_);
  RunLocked();
}

void FakeDevice::Enqueue(Event* event) {
  ++event->pending;
  queue_.emplace_back(event, Nanoseconds());
}

void FakeDevice::RunLocked() {
  busy_until_ = std::max(busy_until_, clock());
  for (const auto& [event, duration] : std::exchange(queue_, {})) {
    busy_until_ += duration;
    if (event != nullptr) *event = {.time = busy_until_, .pending = event->pending - 1};
  }
}

}  // namespace gpurec::testing
