#pragma once

#include "record/sources/interface/entry.h"

// OpenCL's calls, commands and buffers, as a layer of its loader.
namespace gpurec::opencl {

extern const sources::Setup setup;

constexpr sources::Entry kEntry{.setup = &setup};

}  // namespace gpurec::opencl
