#pragma once

#include "record/sources/interface/entry.h"

// CUDA's calls, kernels, copies and memory through CUPTI, and NVTX's ranges.
namespace gpurec::cuda {

extern const sources::Setup kSetup;

constexpr sources::Entry kEntry{.setup = &kSetup};

}  // namespace gpurec::cuda
