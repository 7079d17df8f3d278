#pragma once

#include <unordered_map>
#include <vector>

#include "format/name_texts.h"
#include "model/builder.h"

namespace gpurec::model {

// What all the events of one process are read against: its row, names, devices and clock.
// Ownership: borrows `builder`, `run` and `shift`, which is added to every time.
// Threads: one at a time.
class ProcessContext {
 public:
  struct DeviceState {
    Device* row = nullptr;
    Duration advance{};  // Added to its times, because one of them came before its launch.
  };

  ProcessContext(Builder& builder, const Run& run, const Duration& shift)
      : builder_(builder), process_(builder.AddProcess(run)), shift_(shift) {}

  Builder& builder() const { return builder_; }
  Process& process() const { return process_; }
  Time Shifted(Time time) const { return time + shift_; }
  const format::NameTexts& texts() const { return texts_; }

  void Define(const event::Name& piece);
  void Define(const event::Device& device);

  const Name* FindName(event::NameId id) {
    const auto found = names_.find(id);
    return found != names_.end() ? found->second : InternName(id);
  }

  DeviceState& FindDevice(event::DeviceId id) {
    const auto index = static_cast<size_t>(id);
    return devices_[index < devices_.size() ? index : 0];
  }

 private:
  const Name* InternName(event::NameId id);

  Builder& builder_;
  Process& process_;
  const Duration& shift_;
  format::NameTexts texts_;
  std::unordered_map<event::NameId, const Name*> names_;
  std::vector<DeviceState> devices_{1};  // By id. The first stands for every unknown one.
};

}  // namespace gpurec::model
