#pragma once

#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/clock.h"
#include "ring/writer.h"

namespace gpurec::recorder {

// Writes what other events refer to: names, devices, notes and the process itself. An id is handed
// out only once its definition is in the ring.
// Ownership: borrows the ring.
// Threads: any, under one lock. May throw std::bad_alloc.
class Definitions {
 public:
  Definitions(const ring::Ring& ring, const Clock& clock);

  event::NameId Intern(std::string_view text);
  event::DeviceId AddDevice(event::Device device);
  void Note(std::string_view text);
  void DescribeProcess();

 private:
  template <class Event>
  bool Append(const Event& event);

  ring::Ring ring_;
  Clock clock_;
  std::mutex mutex_;
  ring::RingWriter writer_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, event::NameId> names_;  // Keys point into `texts_`.
  uint32_t name_count_ = 0;
  size_t name_bytes_ = 0;
  uint32_t device_count_ = 0;
  std::set<event::NameId> notes_;
};

}  // namespace gpurec::recorder
