#pragma once

#include <map>

#include "read/model/catalog.h"

namespace gpurec::model {

// The limits on what a reader keeps of one process.
enum class Limit : uint8_t {
  kOpenCalls,
  kLaunches,
  kRanges,  // And zones on a GPU.
  kRequests,
  kAllocations,
  kZoneDepth,
  kPathDepth,
  kDefinitions,
};

// Counts what those limits have done to the rows of one process, and makes a note of each.
// Threads: one at a time.
class Overruns {
 public:
  void Count(Limit limit, uint64_t count = 1) { counts_[limit] += count; }

  // Starts afresh afterwards.
  void AddNotes(const Process& process, Catalog& catalog);

 private:
  std::map<Limit, uint64_t> counts_;
};

}  // namespace gpurec::model
