#pragma once

#include "record/sources/interface/entry.h"

// CUDA's calls, kernels, copies and memory through CUPTI or under a budget our own hooks, and
// NVTX's ranges.
namespace gpurec::cuda {

extern const sources::Setup setup;

constexpr sources::Entry kEntry{.setup = &setup};

}  // namespace gpurec::cuda
