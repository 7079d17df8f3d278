#include "read/files/capture/op_sample.h"

#include <algorithm>

#include "read/files/capture/capture.h"

namespace gpurec::imports {
namespace {

constexpr size_t kSampleOfMerged = 4096;
constexpr size_t kSampleOfPart = 64;

// A tool that merges JSON passes times through doubles. So starts count to 16 µs, and a tenth of
// the digests may still differ.
constexpr int kCoarseBits = 14;
constexpr size_t kOneMayDifferIn = 10;

}  // namespace

void OpSample::Add(const Record& op, uint32_t ordinal, size_t name_bytes) {
  ++count_;
  const auto start = static_cast<uint64_t>(op.start);
  const uint64_t digest = Mix(Mix(start >> kCoarseBits, static_cast<uint64_t>(op.end) - start),
                              Mix(op.link, (uint64_t{ordinal} << 32) + name_bytes));
  if (digest > limit_) return;
  digests_.push_back(digest);
  if (digests_.size() == 2 * kSampleOfMerged) Trim(kSampleOfMerged);
}

void OpSample::Finish(bool may_be_merged) {
  may_be_merged_ = may_be_merged;
  Trim(may_be_merged ? kSampleOfMerged : kSampleOfPart);
  std::ranges::sort(digests_);
  digests_.shrink_to_fit();
}

bool OpSample::Holds(const OpSample& part) const {
  if (!may_be_merged_ || part.count_ >= count_) return false;
  size_t tried = 0;
  size_t absent = 0;
  for (const uint64_t digest : part.digests_) {
    if (digest > limit_ || tried == kSampleOfPart || absent * kOneMayDifferIn > kSampleOfPart)
      break;
    ++tried;
    if (!std::ranges::binary_search(digests_, digest)) ++absent;
  }
  return tried > 0 && absent * kOneMayDifferIn <= tried;
}

void OpSample::Trim(size_t size) {
  if (digests_.size() <= size) return;
  std::ranges::nth_element(digests_, digests_.begin() + static_cast<ptrdiff_t>(size - 1));
  digests_.resize(size);
  limit_ = digests_.back();
}

}  // namespace gpurec::imports
