// Another tool of rocprofiler-sdk's, as rocprofv3 and the Kineto in torch.profiler are.
// At the exit it prints how many kernels it saw.

#include <cstdio>

#include "stand_ins/rocprofiler/headers.h"

extern "C" rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t* context);
extern "C" rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t context);

namespace {

rocprofiler_buffer_id_t buffer;
unsigned long kernels = 0;

void Count(rocprofiler_context_id_t /*context*/, rocprofiler_buffer_id_t /*buffer*/,
           rocprofiler_record_header_t** /*records*/, size_t count, void* /*data*/,
           uint64_t /*dropped*/) {
  kernels += count;
}

int Initialize(rocprofiler_client_finalize_t /*finalize*/, void* /*data*/) {
  rocprofiler_context_id_t context{};
  rocprofiler_create_context(&context);
  rocprofiler_create_buffer(context, 4096, 2048, ROCPROFILER_BUFFER_POLICY_LOSSLESS, Count, nullptr,
                            &buffer);
  rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH,
                                               nullptr, 0, buffer);
  return rocprofiler_start_context(context);
}

void Finalize(void* /*data*/) {
  rocprofiler_flush_buffer(buffer);
  std::printf("the other tool saw %lu kernels\n", kernels);
}

}  // namespace

extern "C" rocprofiler_tool_configure_result_t* rocprofiler_configure(
    uint32_t /*version*/, const char* /*release*/, uint32_t /*priority*/,
    rocprofiler_client_id_t* /*id*/) {
  static rocprofiler_tool_configure_result_t result{sizeof(result), Initialize, Finalize};
  return &result;
}

// As PyTorch does once it has loaded all its libraries.
extern "C" void AskToBeConfigured() {
  int status = 0;
  rocprofiler_is_initialized(&status);
  if (status == 0) rocprofiler_force_configure(&rocprofiler_configure);
}
