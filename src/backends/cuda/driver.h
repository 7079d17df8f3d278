#pragma once

#include <cuda.h>

#include <optional>

#include "backends/cuda/symbol.h"
#include "recorder/recorder.h"

namespace gpurec::cuda {

// The few questions that we ask the CUDA driver. None changes its state.
// Threads: any, but never from a callback in which the driver may hold its own locks.
struct Driver {
  // Throws Error unless the driver is already loaded.
  static Driver Attach();

  int Version() const;
  event::Device Describe(uint32_t ordinal, recorder::Recorder& recorder) const;

  // How many kernels, copies and fills one replay runs. Nothing if that is decided as it runs.
  std::optional<uint32_t> CountOps(CUgraph graph) const;

  void* library;
  GPUREC_VENDOR_FUNCTION(get_version, cuDriverGetVersion);
  GPUREC_VENDOR_FUNCTION(get_name, cuDeviceGetName);
  GPUREC_VENDOR_FUNCTION(get_uuid, cuDeviceGetUuid);
  GPUREC_VENDOR_FUNCTION(get_memory, cuDeviceTotalMem);
  GPUREC_VENDOR_FUNCTION(get_attribute, cuDeviceGetAttribute);
  GPUREC_VENDOR_FUNCTION(get_nodes, cuGraphGetNodes);
  GPUREC_VENDOR_FUNCTION(get_node_type, cuGraphNodeGetType);
  GPUREC_VENDOR_FUNCTION(get_child_graph, cuGraphChildGraphNodeGetGraph);
};

}  // namespace gpurec::cuda
