#pragma once

#include <span>
#include <vector>

#include "read/files/capture/capture.h"

namespace gpurec::imports {

// Tells whose GPU work is, in a file that was merged from the files of several ranks. Each of them
// counts its launches from the same number, and work does not name its process. An answer is a
// thread of that process, or kUnknown.
// Ownership: borrows `capture`, and gives its processes the pids and ranks that their labels hold.
// Threads: one at a time.
class Owners {
 public:
  explicit Owners(Capture& capture);

  // For tools that put a label before each pid of a rank, as in "[TP01] 4711" and "[TP01] 0".
  ThreadId ByLabel(const Record& work) const { return by_track_[work.track]; }

  // For tools that put the ranks one after another, or give all that a rank has one pid. `calls`
  // are those with the id of `op`.
  ThreadId ByPlace(const Record& op, std::span<const Record> calls) const;

  bool has_parts() const { return parts_.size() > 1; }

 private:
  void ReadLabels();
  void FindParts();

  Capture& capture_;
  std::vector<ThreadId> by_track_;
  std::vector<const Capture::Process*> parts_;  // In the file's order. None unless it has parts.
};

}  // namespace gpurec::imports
