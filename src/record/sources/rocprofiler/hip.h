#pragma once

#include <hip/hip_runtime_api.h>

#include <optional>
#include <string>

#include "base/symbol.h"
#include "trace/event/values.h"

namespace gpurec::rocprofiler {

// The few questions that we ask HIP. None fails for what the program may pass, since that would
// change the program's last error, and none spoils a graph that is being captured.
// Threads: those of the program, from the callbacks of its own calls.
class Hip {
 public:
  // Throws Error unless the program has loaded HIP.
  Hip();

  // Starts HIP if need be. Nothing if it has no GPU.
  std::optional<int> CurrentDevice() const;

  // For a stream that the program has made.
  std::optional<int> DeviceOf(hipStream_t stream) const;

  std::string PciAddressOf(int device) const;
  bool IsCapturing(hipStream_t stream) const;
  event::Memory MemoryAt(const void* address) const;
  hipMemPool_t CurrentPool(int device) const;
  std::optional<uint64_t> ReservedBytes(hipMemPool_t pool) const;

  // Null if HIP does not know it.
  const char* NameOf(hipFunction_t function) const { return name_function_(function); }
  const char* NameOfStub(const void* stub) const { return name_stub_(stub, nullptr); }

 private:
  void* library;  // NOLINT(readability-identifier-naming): the macro's name for it.
  GPUREC_VENDOR_FUNCTION(get_device_, hipGetDevice);
  GPUREC_VENDOR_FUNCTION(get_stream_device_, hipGetStreamDeviceId);
  GPUREC_VENDOR_FUNCTION(get_pci_address_, hipDeviceGetPCIBusId);
  GPUREC_VENDOR_FUNCTION(is_capturing_, hipStreamIsCapturing);
  GPUREC_VENDOR_FUNCTION(get_attributes_, hipPointerGetAttributes);
  GPUREC_VENDOR_FUNCTION(get_pool_, hipDeviceGetMemPool);
  GPUREC_VENDOR_FUNCTION(get_pool_attribute_, hipMemPoolGetAttribute);
  GPUREC_VENDOR_FUNCTION(name_function_, hipKernelNameRef);
  GPUREC_VENDOR_FUNCTION(name_stub_, hipKernelNameRefByPtr);
};

}  // namespace gpurec::rocprofiler
