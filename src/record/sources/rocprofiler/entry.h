#pragma once

#include "record/sources/interface/entry.h"

// HIP's calls and their work, memory, scratch and ROCTx, as a tool of rocprofiler-sdk.
namespace gpurec::rocprofiler {

extern const sources::Setup setup;

constexpr sources::Entry kEntry{.setup = &setup};

}  // namespace gpurec::rocprofiler
