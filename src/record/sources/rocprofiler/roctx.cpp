#include "record/sources/rocprofiler/roctx.h"

#include <rocprofiler-sdk/marker/api_id.h>

namespace gpurec::rocprofiler {
namespace {

std::string_view TextOf(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

// At the end of each call, since only that has the id of a new range.
void Roctx::OnCallback(const rocprofiler_callback_tracing_record_t& record) {
  if (record.phase != ROCPROFILER_CALLBACK_PHASE_EXIT) return;
  const auto& data = *static_cast<const Payload*>(record.payload);
  const rocprofiler_tracing_operation_t operation = record.operation;
  if (record.kind == ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API) {
    OnRange(operation, data);
  } else if (record.kind == ROCPROFILER_CALLBACK_TRACING_MARKER_CONTROL_API) {
    if (operation <= ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerResume)
      recorder_.SetProfiling(operation == ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerResume);
  } else if (operation == ROCPROFILER_MARKER_NAME_API_ID_roctxNameOsThread) {
    recorder_.annotations().NameThread(static_cast<uint32_t>(record.thread_id),
                                       TextOf(data.args.roctxNameOsThread.name));
  } else if (operation == ROCPROFILER_MARKER_NAME_API_ID_roctxNameHipStream) {
    const auto& given = data.args.roctxNameHipStream;
    const event::StreamId stream = calls_.Locate(const_cast<hipStream_t>(given.stream)).stream;
    if (stream != event::StreamId::kNone)
      recorder_.annotations().NameStream(stream, TextOf(given.name));
  }
}

void Roctx::OnRange(rocprofiler_tracing_operation_t operation, const Payload& data) {
  recorder::Annotations& annotations = recorder_.annotations();
  const auto nest = reinterpret_cast<uintptr_t>(this);
  const auto site = [&](const auto& given) { return annotations.Site(TextOf(given.message), {}); };
  switch (operation) {
    case ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA:
      annotations.Mark(site(data.args.roctxMarkA));
      break;
    case ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA:
      annotations.Push(site(data.args.roctxRangePushA), nest);
      break;
    case ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop: annotations.Pop(nest); break;
    case ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA: {
      const uint64_t range = annotations.Start(site(data.args.roctxRangeStartA));
      const std::scoped_lock lock(mutex_);
      ranges_[ResultOf(data).roctx_range_id_t_retval] = range;
      break;
    }
    case ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop: {
      const std::scoped_lock lock(mutex_);
      const auto found = ranges_.extract(data.args.roctxRangeStop.id);
      annotations.End(found ? found.mapped() : 0);
      break;
    }
    default: break;
  }
}

}  // namespace gpurec::rocprofiler
