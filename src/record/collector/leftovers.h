#pragma once

#include <functional>
#include <map>
#include <vector>

#include "record/collector/progress.h"
#include "record/ring/directory.h"
#include "trace/format/chunk.h"

namespace gpurec::collector {

// A copy of what the rings of a run hold and its trace may not, for a reader to merge in. Take it
// *before* reading the trace: whatever leaves the rings after that is then in the file.
// Ownership: owns the copy, and takes nothing out of the rings.
// Threads: one at a time.
class Leftovers {
 public:
  explicit Leftovers(const ring::RingDirectory& directory);

  // To be told of every strand that the trace holds.
  void Observe(uint32_t process, const format::Strand& strand);

  // Hands over, as chunks, what was not among them.
  void Emit(const std::function<void(const format::Chunk&)>& emit) const;

 private:
  struct Process {
    std::vector<ring::Piece> pieces;
    std::vector<event::Loss> losses;
    std::optional<event::ProcessEnd> end;
    Progress stored;
  };

  static Process CopyRing(const File& file);

  std::map<uint32_t, Process> processes_;
};

}  // namespace gpurec::collector
