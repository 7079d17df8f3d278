#pragma once

#include "record/sources/interface/entry.h"

// CUDA's calls, kernels, copies and memory through CUPTI or under a budget our own hooks, and
// NVTX's ranges.
namespace gpurec::cuda {

// The reason follows.
constexpr const char* kSampledByCupti =
    "CUDA is sampled through CUPTI, which slows launch-bound work by 7 to 20% whatever the budget, "
    "because ";

extern const sources::Setup setup;

constexpr sources::Entry kEntry{.setup = &setup};

}  // namespace gpurec::cuda
