#pragma once

#include <map>
#include <tuple>

#include "read/replay/process_context.h"

namespace gpurec::model {

// Sums the device counters of one process into the catalog.
// Ownership: borrows `context`. Threads: one at a time.
class CounterReplay {
 public:
  explicit CounterReplay(ProcessContext& context) : context_(context) {}

  void operator()(const event::CounterSection& piece);
  void operator()(const event::CounterFunction& function);
  void operator()(const event::CounterSet& set);
  void operator()(const event::CounterGain& gain);
  void operator()(const event::InstructionGain& gain);
  void operator()(const event::StallGain& gain);

 private:
  using InstructionKey =
      std::tuple<event::DeviceId, uint64_t, event::NameId, uint32_t, event::NameId, uint32_t>;
  using StallKey =
      std::tuple<event::DeviceId, event::NameId, event::NameId, uint32_t, event::NameId>;

  bool IsWanted() const { return context_.builder().allowance() == nullptr; }
  CounterSet& Draft(event::CounterSetId id);
  void LabelTimings();
  void AddNote(const char* text, event::NoteKind kind);

  ProcessContext& context_;
  event::CounterSetId drafted_{};
  CounterSet draft_;  // Sets are described one at a time.
  std::map<event::CounterSetId, CounterSet*> sets_;
  std::map<InstructionKey, Instruction*> instructions_;
  std::map<StallKey, Stall*> stalls_;
  bool labelled_ = false;
  bool missed_ = false;
};

}  // namespace gpurec::model
