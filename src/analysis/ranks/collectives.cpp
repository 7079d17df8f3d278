#include "analysis/ranks/collectives.h"

#include "base/hash.h"

namespace gpurec::analysis {

void CollectiveLog::Add(const Work& work) {
  const uint64_t serial = counts_[work.bucket->name]++;
  if (!IsKept(serial, stride_)) return;
  kept_.push_back({work.start, work.end, work.bucket->name, serial});
  Thin(kMaxKept - 1);
}

void CollectiveLog::Thin(size_t most) {
  constexpr uint64_t kWidestStride = uint64_t{1} << 40;
  while (kept_.size() > most && stride_ < kWidestStride) {
    stride_ *= 2;
    std::erase_if(kept_, [this](const Collective& each) { return !IsKept(each.serial, stride_); });
  }
}

// Scattered, so that the sample does not lock onto the program's own period.
bool CollectiveLog::IsKept(uint64_t serial, uint64_t stride) {
  return ((((serial + 1) * kGoldenRatio) >> 24) & (stride - 1)) == 0;
}

}  // namespace gpurec::analysis
