#pragma once

#include <cuda.h>

#include <string>

#include "base/symbol.h"

namespace gpurec::cuda {

// The driver's functions that device counters need. Making one throws Error if any is missing.
// Threads: any, but never from a resource callback, in which the driver may hold its own locks.
struct CounterDriver {
  const char* NameOf(CUresult result) const {
    const char* name = nullptr;
    return get_error_name(result, &name) == CUDA_SUCCESS ? name : "an unknown CUDA error";
  }

  std::string ArchitectureOf(CUdevice device) const {
    int major = 0;
    int minor = 0;
    get_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    get_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return "sm_" + std::to_string(major) + std::to_string(minor);
  }

  void* library;
  GPUREC_VENDOR_FUNCTION(get_error_name, cuGetErrorName);
  GPUREC_VENDOR_FUNCTION(get_attribute, cuDeviceGetAttribute);
  GPUREC_VENDOR_FUNCTION(get_uuid, cuDeviceGetUuid);
  GPUREC_VENDOR_FUNCTION(push_context, cuCtxPushCurrent);
  GPUREC_VENDOR_FUNCTION(pop_context, cuCtxPopCurrent);
  GPUREC_VENDOR_FUNCTION(get_device, cuCtxGetDevice);
  GPUREC_VENDOR_FUNCTION(synchronize, cuCtxSynchronize);
  GPUREC_VENDOR_FUNCTION(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
  GPUREC_VENDOR_FUNCTION(create_stream, cuStreamCreate);
  GPUREC_VENDOR_FUNCTION(destroy_stream, cuStreamDestroy);
  GPUREC_VENDOR_FUNCTION(await_stream, cuStreamSynchronize);
  GPUREC_VENDOR_FUNCTION(copy, cuMemcpyDtoHAsync);
  GPUREC_VENDOR_FUNCTION(load_module, cuModuleLoadData);
  GPUREC_VENDOR_FUNCTION(module_global, cuModuleGetGlobal);
  GPUREC_VENDOR_FUNCTION(library_global, cuLibraryGetGlobal);
  GPUREC_VENDOR_FUNCTION(function_of, cuKernelGetFunction);
  GPUREC_VENDOR_FUNCTION(module_of, cuFuncGetModule);
};

// Makes a context current to the end of the scope, and then puts the program's back. Meanwhile this
// thread's calls do not spoil a graph that another is capturing.
// Ownership: borrows `driver`.
class ContextScope {
 public:
  ContextScope(const CounterDriver& driver, CUcontext context)
      : driver_(driver), result_(driver.push_context(context)) {
    if (result_ == CUDA_SUCCESS) driver_.exchange_capture_mode(&mode_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  ~ContextScope() {
    if (result_ != CUDA_SUCCESS) return;
    driver_.exchange_capture_mode(&mode_);
    CUcontext ours = nullptr;
    driver_.pop_context(&ours);
  }

  CUresult result() const { return result_; }
  explicit operator bool() const { return result_ == CUDA_SUCCESS; }

 private:
  const CounterDriver& driver_;
  CUresult result_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace gpurec::cuda
