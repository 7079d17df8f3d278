// The entry points that an OpenCL loader calls in each library that OPENCL_LAYERS names.

#include <algorithm>
#include <array>
#include <atomic>

#include "record/sources/opencl/tracer.h"

using gpurec::opencl::Answer;

extern "C" [[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info param_name,
                                                                size_t param_value_size,
                                                                void* param_value,
                                                                size_t* param_value_size_ret) {
  static constexpr std::array<cl_layer_api_version, 1> kVersion{CL_LAYER_API_VERSION_100};
  if (param_name != CL_LAYER_API_VERSION && param_name != CL_LAYER_NAME) return CL_INVALID_VALUE;
  return Answer(param_name == CL_LAYER_NAME ? std::as_bytes(std::span<const char>("gpurec"))
                                            : std::as_bytes(std::span(kVersion)),
                param_value_size, param_value, param_value_size_ret);
}

extern "C" [[gnu::visibility("default")]] cl_int clInitLayer(
    cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
    const cl_icd_dispatch** layer_dispatch_ret) {
  using namespace gpurec::opencl;
  static constinit cl_icd_dispatch table{};
  static constinit std::atomic<bool> installed = false;
  constexpr size_t kEntry = sizeof(void*);
  constexpr size_t kLastNeeded = offsetof(cl_icd_dispatch, clEnqueueSVMMigrateMem) / kEntry;

  if (target_dispatch == nullptr || num_entries_ret == nullptr || layer_dispatch_ret == nullptr ||
      num_entries <= kLastNeeded) {
    return CL_INVALID_VALUE;
  }
  // There is one `next`. A second loader in the process, or a second mention, goes on without us.
  if (installed.exchange(true)) return CL_INVALID_OPERATION;

  const size_t entries = std::min<size_t>(num_entries, sizeof(next) / kEntry);
  std::memcpy(&next, target_dispatch, entries * kEntry);
  table = next;
  InterceptQueues(table);
  InterceptCommands(table);
  InterceptCommandBuffers(table);
  InterceptMemory(table);
  *layer_dispatch_ret = &table;
  *num_entries_ret = static_cast<cl_uint>(entries);
  return CL_SUCCESS;
}

// ocl-icd 2.3.5 takes no layer that lacks these two. No property is defined yet.
extern "C" [[gnu::visibility("default")]] cl_int clInitLayerWithProperties(
    cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
    const cl_icd_dispatch** layer_dispatch_ret, const cl_ulong* /*properties*/) {
  return clInitLayer(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
}

// The loader unloads the drivers next.
extern "C" [[gnu::visibility("default")]] cl_int clDeinitLayer() {
  gpurec::opencl::Tracer::Stop();
  return CL_SUCCESS;
}
