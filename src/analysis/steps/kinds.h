#pragma once

#include <vector>

#include "analysis/timeline/buckets.h"

namespace gpurec::analysis {

// Sorts steps by the work in them. One that only adds to another's work, as logging does, is of its
// kind. One with other kernels in place of some, or with far more or fewer blocks, is not.
class StepKinds {
 public:
  // From 0, in the order in which they first come. `blocks` is 0 if unknown.
  uint8_t Classify(const TimeSpent& step, double blocks);

  // The steps so far are requests if each run of the commonest kind follows a step or two of
  // another, from the first on, and nothing is trained. The commonest is then decoding.
  struct Requests {
    uint8_t decode = 0;
    uint64_t count = 0;
  };

  std::optional<Requests> AsRequests() const;

 private:
  static constexpr size_t kMostKinds = 16;

  struct Kind {
    FlatMap<size_t, double> shares;  // Of the first such step's kernel time, by the name's slot.
    double blocks = 0;
    uint64_t steps = 0;
    uint64_t runs = 0;
    Duration busy{};
  };

  static double Distance(const Kind& kind, const TimeSpent& step, double all, double blocks);

  std::vector<Kind> kinds_;
  std::optional<uint8_t> last_;
  bool trains_ = false;
};

}  // namespace gpurec::analysis
