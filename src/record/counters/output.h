#pragma once

#include <string_view>
#include <variant>

#include "trace/event/counter_events.h"

namespace gpurec::counters {

using Event = std::variant<event::CounterSection, event::CounterFunction, event::CounterSet,
                           event::CounterGain, event::InstructionGain, event::StallGain>;

// Where a drain writes. Threads: any.
class Output {
 public:
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  // Changes when events start to go to a trace that lacks the earlier ones. 0 if they go nowhere.
  virtual uint64_t Epoch() = 0;

  // False if no room could be had. Events keep their order.
  virtual bool Append(const Event& event) = 0;

  virtual event::NameId Intern(std::string_view text) = 0;
  virtual void Note(std::string_view text) = 0;
  virtual Time Now() = 0;

 protected:
  Output() = default;
  ~Output() = default;
};

}  // namespace gpurec::counters
