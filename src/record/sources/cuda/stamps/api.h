#pragma once

#include "record/sources/cuda/devices.h"

// Times CUDA work with no CUPTI. A stamp is a one-thread kernel that stores the GPU's clock.
namespace gpurec::cuda::stamps {

// The driver's functions that stamping needs beyond those in Driver. Throws Error if one is
// missing.
struct Api {
  void* library;
  GPUREC_VENDOR_FUNCTION(get_context, cuCtxGetCurrent);
  GPUREC_VENDOR_FUNCTION(get_context_id, cuCtxGetId);
  GPUREC_VENDOR_FUNCTION(push_context, cuCtxPushCurrent);
  GPUREC_VENDOR_FUNCTION(pop_context, cuCtxPopCurrent);
  GPUREC_VENDOR_FUNCTION(get_primary_state, cuDevicePrimaryCtxGetState);
  GPUREC_VENDOR_FUNCTION(get_stream_id, cuStreamGetId);
  GPUREC_VENDOR_FUNCTION(is_capturing, cuStreamIsCapturing);
  GPUREC_VENDOR_FUNCTION(get_capture, cuStreamGetCaptureInfo);
  GPUREC_VENDOR_FUNCTION(write_word, cuStreamWriteValue64);
  GPUREC_VENDOR_FUNCTION(wait_for_event, cuStreamWaitEvent);
  GPUREC_VENDOR_FUNCTION(create_event, cuEventCreate);
  GPUREC_VENDOR_FUNCTION(record_event, cuEventRecord);
  GPUREC_VENDOR_FUNCTION(destroy_event, cuEventDestroy);
  GPUREC_VENDOR_FUNCTION(allocate, cuMemAlloc);
  GPUREC_VENDOR_FUNCTION(get_free_memory, cuMemGetInfo);
  GPUREC_VENDOR_FUNCTION(pin, cuMemHostRegister);
  GPUREC_VENDOR_FUNCTION(get_device_address, cuMemHostGetDevicePointer);
  GPUREC_VENDOR_FUNCTION(load_module, cuModuleLoadData);
  GPUREC_VENDOR_FUNCTION(find_function, cuModuleGetFunction);
  GPUREC_VENDOR_FUNCTION(load_function, cuFuncLoad);
  GPUREC_VENDOR_FUNCTION(get_function_name, cuFuncGetName);
  GPUREC_VENDOR_FUNCTION(get_function_attribute, cuFuncGetAttribute);
  GPUREC_VENDOR_FUNCTION(get_kernel_name, cuKernelGetName);
  GPUREC_VENDOR_FUNCTION(get_kernel_function, cuKernelGetFunction);
  GPUREC_VENDOR_FUNCTION(launch, cuLaunchKernel);
  GPUREC_VENDOR_FUNCTION(create_graph, cuGraphCreate);
  GPUREC_VENDOR_FUNCTION(clone_graph, cuGraphClone);
  GPUREC_VENDOR_FUNCTION(destroy_graph, cuGraphDestroy);
  GPUREC_VENDOR_FUNCTION(find_in_clone, cuGraphNodeFindInClone);
  GPUREC_VENDOR_FUNCTION(get_kernel_node, cuGraphKernelNodeGetParams);
  GPUREC_VENDOR_FUNCTION(get_copy_node, cuGraphMemcpyNodeGetParams);
  GPUREC_VENDOR_FUNCTION(get_fill_node, cuGraphMemsetNodeGetParams);
  GPUREC_VENDOR_FUNCTION(add_kernel_node, cuGraphAddKernelNode);
  GPUREC_VENDOR_FUNCTION(add_edges, cuGraphAddDependencies);
  GPUREC_VENDOR_FUNCTION(remove_edges, cuGraphRemoveDependencies);
  GPUREC_VENDOR_FUNCTION(instantiate, cuGraphInstantiateWithFlags);
  GPUREC_VENDOR_FUNCTION(replay, cuGraphLaunch);
  GPUREC_VENDOR_FUNCTION(destroy_exec, cuGraphExecDestroy);
};

// What every part of the engine uses.
// Ownership: never destroyed.
struct Tools {
  Time Now() const { return recorder.clock().Now(); }

  // Null if there is none.
  CUcontext CurrentContext() const {
    CUcontext context = nullptr;
    api.get_context(&context);
    return context;
  }

  recorder::Recorder& recorder;
  Driver driver = Driver::Attach();
  Api api{driver.library};
  Devices devices{driver, recorder};
};

// Throws Error, which says what the driver would not do.
inline void Must(CUresult status, const char* what) {
  if (status != CUDA_SUCCESS) {
    throw Error(std::string("the driver would not ") + what + " (CUDA error " +
                std::to_string(status) + ")");
  }
}

}  // namespace gpurec::cuda::stamps
