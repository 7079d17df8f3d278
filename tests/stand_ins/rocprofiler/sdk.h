// Stands in for rocprofiler-sdk, over AMD's own HIP and ROCr. It follows that library's source, and
// aborts where that would, or would go wrong.
//
// STAND_IN_ROCPROFILER is one of:
//   beta     It says that it is 0.6.0, of ROCm 6.4.
//   later    HIP's calls have other numbers, and the union of their arguments is longer.
//   drop     Every tenth record is dropped, and counted.
//   unset    The GPU writes no times.
//   no-rocr  ROCr was built without rocprofiler-register.

#pragma once

#include <hsa_api_trace.h>

#include <string_view>
#include <vector>

#include "stand_ins/rocprofiler/headers.h"

namespace stand_in {

using Record = rocprofiler_buffer_tracing_kernel_dispatch_record_t;

bool IsMode(std::string_view mode);
rocprofiler_timestamp_t Now();
[[noreturn]] void Fail(std::string_view why);

struct Buffer;

// A context that wants the record of some work, which it gets even if it is stopped meanwhile.
struct Audience {
  Buffer* buffer = nullptr;
  rocprofiler_user_data_t tag{};
};

// Whether any context, started or not, has asked for these.
bool IsWanted(rocprofiler_buffer_tracing_kind_t kind);

// On the thread that hands the work over.
std::vector<Audience> AskAround(rocprofiler_buffer_tracing_kind_t kind,
                                rocprofiler_external_correlation_id_request_kind_t request);

void Deliver(const std::vector<Audience>& audiences, Record record);

void TellOfSymbol(rocprofiler_callback_phase_t phase, void* symbol);

void InterceptRocr(HsaApiTable& root);

// For as long as it takes.
void AwaitWork();

}  // namespace stand_in
