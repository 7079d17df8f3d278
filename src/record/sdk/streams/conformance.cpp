// The test that a third party runs on a gpurec_device.

#include <gpurec/conformance.h>

#include <thread>

#include "record/sdk/boundary.h"
#include "record/sdk/streams/device.h"

namespace gpurec::sdk {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr Duration kPause = milliseconds(20);
constexpr Duration kTolerance = milliseconds(1);
constexpr auto kDeadline = std::chrono::seconds(10);

void Require(bool holds, const std::string& rule) {
  if (holds) return;
  FailForDevice(GPUREC_ERROR_DEVICE, ("the device breaks a rule: " + rule).c_str());
  throw Failure(GPUREC_ERROR_DEVICE, gpurec_last_error());
}

class DeviceCheck {
 public:
  explicit DeviceCheck(const gpurec_device& device) : device_(device) {}
  DeviceCheck(const DeviceCheck&) = delete;
  DeviceCheck& operator=(const DeviceCheck&) = delete;
  ~DeviceCheck() {
    for (void* event : {first_, second_, third_}) {
      if (event != nullptr) device_.destroy_event(device_.self, event);
    }
  }

  void CheckEvents() {
    for (void** event : {&first_, &second_, &third_}) {
      Require(device_.create_event(device_.self, event) == GPUREC_OK && *event != nullptr,
              "create_event gives an event that is not null");
    }
    const auto recorder = [this](auto record, void* event) {
      return [this, record, event] { return record(device_.self, event) == GPUREC_OK; };
    };
    CheckTiming("record_event", second_, recorder(device_.record_event, second_));
    CheckTiming("record_event, for an event that is used again", second_,
                recorder(device_.record_event, second_));
    if (device_.record_idle == nullptr) return;
    CheckTiming("record_idle", second_, recorder(device_.record_idle, second_));
  }

  void CheckGraphs(const gpurec_graph_api& api) {
    Require(api.create != nullptr && api.instantiate != nullptr && api.launch != nullptr,
            "a device with graphs is checked with a whole gpurec_graph_api");
    void* node = nullptr;
    if (device_.add_event_node != nullptr) {
      void* graph = api.create(api.self);
      Require(device_.add_event_node(device_.self, graph, nullptr, 0, second_, &node) == GPUREC_OK,
              "add_event_node succeeds");
      CheckNode("add_event_node", api, graph, node);
    }
    if (device_.capture_event != nullptr) {
      Require(api.begin_capture != nullptr && api.end_capture != nullptr &&
                  api.begin_capture(api.self) == GPUREC_OK,
              "a device with capture_event is checked with a capture");
      const bool captured = device_.capture_event(device_.self, second_, &node) == GPUREC_OK;
      void* graph = api.end_capture(api.self);
      Require(captured, "capture_event succeeds during a capture");
      CheckNode("capture_event", api, graph, node);
    }
  }

 private:
  void CheckNode(const std::string& how, const gpurec_graph_api& api, void* graph, void* node) {
    Require(node != nullptr, how + " hands back its node");
    void* executable = graph != nullptr ? api.instantiate(api.self, graph) : nullptr;
    Require(executable != nullptr, "a graph from " + how + " can be instantiated");
    const auto launch = [&] { return api.launch(api.self, executable) == GPUREC_OK; };
    CheckTiming("a node from " + how, second_, launch);
    if (device_.rebind_node == nullptr) return;

    Require(device_.rebind_node(device_.self, executable, node, third_) == GPUREC_OK,
            "rebind_node takes a node from " + how);
    CheckTiming("a node after rebind_node", third_, launch);
    Require(Elapsed(first_, second_) < Duration::zero(),
            "after rebind_node, the node's earlier event keeps its time");
  }

  // Has `record` record `event` a known time after another.
  template <class Record>
  void CheckTiming(const std::string& how, void* event, Record record) {
    const auto start = steady_clock::now();
    Require(device_.record_event(device_.self, first_) == GPUREC_OK &&
                device_.wait_event(device_.self, first_) == GPUREC_OK &&
                device_.query_event(device_.self, first_) == GPUREC_OK,
            "an event is ready once it has been recorded and waited for");
    std::this_thread::sleep_for(kPause);
    Require(record(), how + " succeeds");
    gpurec_status status = GPUREC_NOT_READY;
    while (status == GPUREC_NOT_READY && steady_clock::now() < start + kDeadline) {
      status = device_.query_event(device_.self, event);
    }
    Require(status == GPUREC_OK, "with " + how + ", an event becomes ready with no wait_event");

    const Duration most = steady_clock::now() - start;
    const Duration elapsed = Elapsed(first_, event);
    Require(elapsed >= kPause - kTolerance && elapsed <= most + kTolerance,
            "with " + how + ", elapsed_ns gives the nanoseconds that passed");
    Require(std::chrono::abs(elapsed + Elapsed(event, first_)) <= kTolerance,
            "elapsed_ns is negative for events in reverse order");
  }

  Duration Elapsed(void* from, void* to) const {
    int64_t ns = 0;
    Require(device_.elapsed_ns(device_.self, from, to, &ns) == GPUREC_OK,
            "elapsed_ns succeeds for events that are ready");
    return Duration(ns);
  }

  gpurec_device device_;
  void* first_ = nullptr;
  void* second_ = nullptr;
  void* third_ = nullptr;
};

}  // namespace
}  // namespace gpurec::sdk

gpurec_status gpurec_device_check(const gpurec_device* device, const gpurec_graph_api* graphs) {
  using namespace gpurec::sdk;
  return Catching([&] {
    const gpurec_device api = Load(device);
    Require(IsComplete(api), "it has every function that is not optional");
    ForgetDeviceFailure();
    DeviceCheck check(api);
    check.CheckEvents();
    if (api.add_event_node != nullptr || api.capture_event != nullptr) {
      check.CheckGraphs(graphs != nullptr ? Load(graphs) : gpurec_graph_api{});
    }
    return GPUREC_OK;
  });
}
