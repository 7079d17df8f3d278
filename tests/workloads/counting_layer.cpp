// An OpenCL layer of the user's own. It prints how many kernels it saw, and how many had an event.

#include <CL/cl_layer.h>

#include <cstdlib>
#include <iostream>

namespace {

const cl_icd_dispatch* below = nullptr;
cl_icd_dispatch table{};
int kernels = 0;
int events = 0;

cl_int Enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
               const size_t* global, const size_t* local, cl_uint waits, const cl_event* wait_list,
               cl_event* event) {
  ++kernels;
  events += event != nullptr ? 1 : 0;
  return below->clEnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, waits, wait_list,
                                       event);
}

}  // namespace

extern "C" cl_int clGetLayerInfo(cl_layer_info /*param_name*/, size_t /*param_value_size*/,
                                 void* param_value, size_t* /*param_value_size_ret*/) {
  *static_cast<cl_layer_api_version*>(param_value) = CL_LAYER_API_VERSION_100;
  return CL_SUCCESS;
}

extern "C" cl_int clInitLayer(cl_uint /*num_entries*/, const cl_icd_dispatch* target_dispatch,
                              cl_uint* num_entries_ret,
                              const cl_icd_dispatch** layer_dispatch_ret) {
  below = target_dispatch;
  table.clEnqueueNDRangeKernel = Enqueue;
  *layer_dispatch_ret = &table;
  *num_entries_ret = sizeof(table) / sizeof(void*);
  return std::atexit([] { std::cout << kernels << " kernels, " << events << " events\n"; });
}
