#pragma once

#include <cupti.h>

// The calls that we follow and that came after CUDA 13.0, whose headers the build uses. A test
// compiles these against the newest headers.
namespace gpurec::cuda::later {

constexpr CUpti_CallbackId kMemcpyWithAttributes = 837;
constexpr CUpti_CallbackId kMemcpyWithAttributesPerThread = 838;
constexpr CUpti_CallbackId kMemcpy3DWithAttributes = 839;
constexpr CUpti_CallbackId kMemcpy3DWithAttributesPerThread = 840;
constexpr CUpti_CallbackId kGraphAddNode = 863;

// NOLINTBEGIN(readability-identifier-naming): as the driver names such arguments.
struct MemcpyWithAttributes {
  CUdeviceptr dst;
  CUdeviceptr src;
  size_t ByteCount;
  const void* attr;
  CUstream hStream;
};

struct Memcpy3DWithAttributes {
  const void* op;
  unsigned long long flags;
  CUstream hStream;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace gpurec::cuda::later
