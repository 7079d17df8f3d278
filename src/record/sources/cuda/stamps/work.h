#pragma once

#include "record/sources/common/result.h"
#include "record/sources/cuda/stamps/api.h"

// Says what a launch or a node runs, as the result that a sample of it would report.
namespace gpurec::cuda::stamps {

struct KernelLaunch {
  static KernelLaunch Of(const CUlaunchConfig& config, CUfunction function) {
    return {function,
            {config.gridDimX, config.gridDimY, config.gridDimZ},
            {config.blockDimX, config.blockDimY, config.blockDimZ},
            config.sharedMemBytes};
  }

  CUfunction function = nullptr;  // Or a CUkernel, which the driver takes in its place.
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t shared_bytes = 0;  // Beyond what the kernel declares.
};

event::NameId NameOfKernel(const Tools& tools, CUfunction function);

// Loads its code, as its launch would, so that no gate has to wait for that.
event::Kernel DescribeKernel(const Tools& tools, const KernelLaunch& launch);

// Whether it is known to spin until a kernel on another stream or GPU has got as far. A stamp
// behind it could hold up that other kernel, if their streams share a queue in the hardware.
bool WaitsForOthers(const Tools& tools, const event::Kernel& kernel);

event::Memory MemoryAt(const Tools& tools, CUdeviceptr address);

event::Transfer DescribeCopy(const Tools& tools, event::Memory source, event::Memory destination);
event::Transfer DescribeFill(const Tools& tools);
event::Transfer DescribeGraph(const Tools& tools);

// Tells results apart by all that these functions fill in.
uint64_t KeyOf(const sources::Result& result);

}  // namespace gpurec::cuda::stamps
