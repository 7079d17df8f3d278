#pragma once

#include "record/sources/interface/entry.h"

// ROCm's dispatches, copies, memory and scratch, as a tool of ROCr, the runtime under HIP.
namespace gpurec::hsa {

extern const sources::Setup setup;

constexpr sources::Entry kEntry{.setup = &setup};

}  // namespace gpurec::hsa
