#pragma once

#include <mutex>
#include <unordered_map>

#include "record/sources/rocprofiler/calls.h"

namespace gpurec::rocprofiler {

// Records what a program says through librocprofiler-sdk-roctx.
// Ownership: borrows both arguments.
// Threads: any. May throw std::bad_alloc.
class Roctx {
 public:
  static constexpr std::array kKinds{ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API,
                                     ROCPROFILER_CALLBACK_TRACING_MARKER_CONTROL_API,
                                     ROCPROFILER_CALLBACK_TRACING_MARKER_NAME_API};

  Roctx(recorder::Recorder& recorder, Calls& calls) : recorder_(recorder), calls_(calls) {}

  void OnCallback(const rocprofiler_callback_tracing_record_t& record);

 private:
  using Payload = rocprofiler_callback_tracing_marker_api_data_t;

  void OnRange(rocprofiler_tracing_operation_t operation, const Payload& data);

  recorder::Recorder& recorder_;
  Calls& calls_;
  std::mutex mutex_;
  std::unordered_map<roctx_range_id_t, uint64_t> ranges_;
};

}  // namespace gpurec::rocprofiler
