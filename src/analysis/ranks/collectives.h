#pragma once

#include <unordered_map>
#include <vector>

#include "analysis/timeline/work.h"

namespace gpurec::analysis {

struct Collective {
  Time start;
  Time end;
  const model::Name* name = nullptr;
  uint64_t serial = 0;  // Among those of its name on its device, from 0.
};

// The communication kernels of one device, in order. If there are too many it keeps a sample, which
// is the same one on every rank.
class CollectiveLog {
 public:
  CollectiveLog() = default;
  CollectiveLog(std::vector<Collective> kept, uint64_t stride)
      : kept_(std::move(kept)), stride_(stride) {}

  void Add(const Work& work);

  // Halves the sample until it has no more than `most`.
  void Thin(size_t most);

  // One in this many is kept. It is a power of two.
  uint64_t stride() const { return stride_; }
  static bool IsKept(uint64_t serial, uint64_t stride);

  const std::vector<Collective>& kept() const { return kept_; }

 private:
  static constexpr size_t kMaxKept = size_t{1} << 15;

  std::vector<Collective> kept_;
  std::unordered_map<const model::Name*, uint64_t> counts_;
  uint64_t stride_ = 1;
};

}  // namespace gpurec::analysis
