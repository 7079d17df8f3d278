#pragma once

#include "read/replay/process_context.h"

namespace gpurec::model {

// Makes rows of the stretches in which one process's GPU work was not timed. A pause is stated by
// the recorder. What lies between two samples is found here, on the GPU's side of the queue.
// Ownership: borrows `context`.
// Threads: one at a time.
class GapReplay {
 public:
  explicit GapReplay(ProcessContext& context) : context_(context) {}

  void Add(const event::Gap& gap);

  void NoteUnsampled(Time launched);

  void NoteSampled(const event::Launch& launch, Time began, Time ended);

  // Ends what is open.
  void Finish(Time end);

 private:
  void AddRow(Time start, Time end, event::GapKind kind) const;

  ProcessContext& context_;
  std::optional<event::Gap> open_;
  uint32_t sample_ = 0;
  std::optional<Time> known_until_;  // The end of the timed work, or else the first launch.
  Time last_sampled_launch_;
  Time last_unsampled_launch_;
};

}  // namespace gpurec::model
