#pragma once

#include <cuda.h>

#include <string>

#include "stand_ins/cuda/device.h"

// A driver with modules, contexts and two GPUs, which lies over the plain stand-in. Its modules are
// shared libraries: the device code that clang and our plugin made, compiled for the CPU. It
// follows NVIDIA's documentation, and was never compared with a GPU.
namespace stand_in {

CUcontext Current();

using Kernel = void (*)(void*);

// Runs a kernel to its end, warp by warp. Lanes that reach one activemask together see each other.
void RunGrid(Kernel kernel, void* argument, unsigned blocks, unsigned threads);

// What the stand-ins for SASS metrics and PC sampling hear of a launch.
void CountInstructions(const std::string& cubin, const std::string& kernel, unsigned threads);
void SampleStalls(uint32_t crc, const std::string& kernel);

}  // namespace stand_in
