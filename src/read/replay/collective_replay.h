#pragma once

#include <vector>

#include "read/replay/process_context.h"
#include "trace/format/open_collectives.h"

namespace gpurec::model {

// Makes the rows of one process's collectives, each once the row of its kernel has been made.
// Ownership: borrows `context`.
// Threads: one at a time.
class CollectiveReplay {
 public:
  explicit CollectiveReplay(ProcessContext& context) : context_(context) {}

  // To be given the process's threads, launches, ends of calls and collectives.
  format::OpenCollectives& open() { return open_; }

  // These two add no row yet, so `row` stays valid. The second is for all that a launch ran.
  void Tie(const event::Op& kernel, GpuOp& row) {
    if (open_.has_tied()) Describe(open_.Take(kernel), &row);
  }
  void Tie(event::LaunchId launch, GpuOp& row) {
    if (open_.has_tied()) Describe(open_.Take(launch), &row);
  }

  void EndChunk();

  // Makes rows of the rest. With `read_all`, it also tells the catalog how far the process got.
  void Finish(bool read_all);

 private:
  void Describe(const format::OpenCollectives::List& events, GpuOp* op);
  Collective RowOf(const event::Collective& event);
  void AddMemberships();

  ProcessContext& context_;
  format::OpenCollectives open_;
  std::vector<Collective> ready_;
};

}  // namespace gpurec::model
