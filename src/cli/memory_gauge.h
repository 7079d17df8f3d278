#pragma once

#include "base/file.h"

namespace gpurec::cli {

// Measures the private memory of this process, cheaply enough to do so for every batch of rows.
// Threads: one at a time.
class MemoryGauge {
 public:
  MemoryGauge();

  // Even after free memory has been given back to the system. False if there is no /proc.
  bool Exceeds(size_t bytes) const;

 private:
  size_t Read() const;

  File file_;
};

}  // namespace gpurec::cli
