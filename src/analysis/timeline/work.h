#pragma once

#include "analysis/timeline/buckets.h"

namespace gpurec::analysis {

// The share of a kernel's time that could be saved, and why.
struct Waste {
  Charge charge{};
  float share = 0;
};

// What the analysis keeps of a timed kernel, copy, fill or piece of a zone until it can be put in
// order.
struct Work {
  // A copy to the host that is no longer than this fetches a result, such as a loss or a token.
  static constexpr Duration kLongestReadBack = std::chrono::microseconds(20);

  Time start;
  Time end;
  Time launched;  // Its start, if the launch is not known.
  const Bucket* bucket = nullptr;
  model::Id call = 0;  // 0 if the launch is not known. Negative for a zone, which has no call.
  uint32_t process = 0;
  uint32_t thread = 0;  // That launched it, or that waited for the worker that did.
  event::StreamId stream{};
  float size = 0;                // The blocks of a kernel, or the bytes of a copy. 0 if unknown.
  bool has_collectives = false;  // Rows of their own tell of it.
  bool traced = false;           // We had CUPTI time it, which slows its launch.
  bool resumes = false;  // It is a zone's piece after an inner zone, and no further operation.
  Charge wasted_on{};    // These two are a Waste, which would need more room.
  float wasted = 0;

  Duration length() const { return end - start; }
  bool is_zone() const { return bucket->charge == Charge::kZone; }
  void Set(Waste waste) {
    wasted_on = waste.charge;
    wasted = waste.share;
  }
  bool reads_back() const {
    return bucket->direction == Direction::kToHost && length() <= kLongestReadBack;
  }
};

}  // namespace gpurec::analysis
