#pragma once

#include <cstdint>
#include <vector>

#include "read/files/capture/record.h"

namespace gpurec::imports {

// The smallest digests of a file's GPU operations: enough to tell whether another file holds them
// all, as one that was merged from it does.
// Threads: one at a time.
class OpSample {
 public:
  // `ordinal` and `name_bytes` stand for its device and name, which each file numbers for itself.
  void Add(const Record& op, uint32_t ordinal, size_t name_bytes);

  // After the last Add. Only the sample of a file that `may_be_merged` can hold another.
  void Finish(bool may_be_merged);

  bool Holds(const OpSample& part) const;

  uint64_t count() const { return count_; }

 private:
  void Trim(size_t size);

  std::vector<uint64_t> digests_;
  uint64_t limit_ = UINT64_MAX;  // It has all those up to this.
  uint64_t count_ = 0;
  bool may_be_merged_ = false;
};

}  // namespace gpurec::imports
