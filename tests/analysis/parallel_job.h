#pragma once

#include <optional>

#include "analysis/scene.h"

namespace gpurec::testing {

// A made-up training job with tensor, pipeline and data groups, in that order of ranks. Its stages
// follow Megatron's schedule of one forward and one backward pass. Each host has eight ranks and a
// clock of its own, each GPU its own speed, and each kernel some noise.
struct ParallelJob {
  uint32_t tensor = 8;
  uint32_t pipeline = 8;
  uint32_t data = 16;
  uint32_t steps = 3;
  uint32_t micro_batches = 8;
  uint32_t seed = 0;

  // One rank is slower by that share of its compute: in its kernels, or on its host before them.
  std::optional<uint32_t> slow_rank;
  double slower = 0.2;
  bool on_host = false;

  std::optional<uint32_t> slow_link;  // That rank's transfers take four times as long.
  std::optional<uint32_t> missing;    // That rank leaves no trace.
  double last_stage = 1;              // Its work, against that of the others.

  // Of that size, with a rank, a slowdown of 10% to 50% and its kind chosen by the seed.
  static ParallelJob Planted(uint32_t seed, uint32_t data = 16);

  uint32_t ranks() const { return tensor * pipeline * data; }
  void Play(Scene& scene) const;
};

}  // namespace gpurec::testing
