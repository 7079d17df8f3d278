#pragma once

#include "record/sources/interface/entry.h"

// The collectives and messages of NCCL and RCCL, as their profiler plugin.
namespace gpurec::nccl {

// What the user's NCCL_PROFILER_PLUGIN was before ours took its place.
constexpr const char* kOtherPluginVariable = "GPUREC_OTHER_NCCL_PLUGIN";

extern const sources::Setup setup;

constexpr sources::Entry kEntry{.setup = &setup};

}  // namespace gpurec::nccl
