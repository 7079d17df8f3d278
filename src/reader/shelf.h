#pragma once

#include "base/spill_file.h"
#include "reader/arrow.h"

namespace gpurec::reader {

// Keeps the rows of batches packed in a temporary file, so that small ones can be joined later.
// Failures throw Error.
// Threads: one at a time.
class Shelf {
 public:
  struct Place {
    uint64_t offset = 0;
    size_t bytes = 0;
  };

  Place Put(const Batch& batch);

  // Adds the rows to `batch`, which has the same fields as the one that they came from.
  void Fetch(Place place, Batch& batch) const;

 private:
  SpillFile file_;
};

}  // namespace gpurec::reader
