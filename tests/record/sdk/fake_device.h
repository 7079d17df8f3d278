#pragma once

#include <gpurec/conformance.h>

#include <chrono>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gpurec::testing {

// A stream that does nothing until Run, with CUDA's kind of graphs and its float of milliseconds.
// Threads: any.
class FakeDevice {
 public:
  using Nanoseconds = std::chrono::nanoseconds;

  struct Event {
    std::optional<Nanoseconds> time;
    int pending = 0;
  };

  // A node records its event, or with none takes the time that its launch is given.
  using Graph = std::deque<Event*>;

  gpurec_device Interface();
  gpurec_graph_api GraphApi();

  void Work(Nanoseconds duration);
  void Launch(Nanoseconds work);
  void Run();

  std::function<Nanoseconds()> clock = [] {
    return std::chrono::steady_clock::now().time_since_epoch();
  };
  bool eager = false;             // A query runs the stream.
  std::set<std::string> failing;  // The names of functions that do.
  std::function<void()> on_wait;
  Graph graph;
  int live_events = 0;
  int records = 0;
  bool destroyed = false;

 private:
  template <class Body>
  static gpurec_status Call(void* self, const char* name, Body body);
  void Enqueue(Event* event);
  void RunLocked();

  std::mutex mutex_;
  std::deque<Event> events_;
  std::vector<std::pair<Event*, Nanoseconds>> queue_;
  Nanoseconds busy_until_{};
};

}  // namespace gpurec::testing
