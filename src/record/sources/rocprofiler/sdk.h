#pragma once

#include <rocprofiler-sdk/agent.h>
#include <rocprofiler-sdk/buffer.h>
#include <rocprofiler-sdk/buffer_tracing.h>
#include <rocprofiler-sdk/callback_tracing.h>
#include <rocprofiler-sdk/external_correlation.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/version.h>

#include <cstring>
#include <string>

#include "base/symbol.h"

namespace gpurec::rocprofiler {

// The functions of the copy of rocprofiler-sdk that has called us. Making one throws Error if it
// lacks any.
struct Sdk {
  using Status = rocprofiler_status_t;
  using Context = rocprofiler_context_id_t;
  using OnTable = void(rocprofiler_intercept_table_t, uint64_t version, uint64_t instance,
                       void** tables, uint64_t count, void* data);

  // Throws Error.
  static void Check(Status status, const char* what) {
    if (status == ROCPROFILER_STATUS_SUCCESS) return;
    throw Error("it refused to " + std::string(what) + ", with status " + std::to_string(status));
  }

  void* library;
  GPUREC_VENDOR_FUNCTION(list_agents, rocprofiler_query_available_agents);
  GPUREC_VENDOR_FUNCTION(create_buffer, rocprofiler_create_buffer);
  GPUREC_VENDOR_FUNCTION(flush_buffer, rocprofiler_flush_buffer);
  GPUREC_VENDOR_FUNCTION(ask_for_records, rocprofiler_configure_buffer_tracing_service);
  GPUREC_VENDOR_FUNCTION(ask_for_callbacks, rocprofiler_configure_callback_tracing_service);
  GPUREC_VENDOR_FUNCTION(ask_to_tag, rocprofiler_configure_external_correlation_id_request_service);

  // The headers that can be had without ROCm do not declare these.
  Status (*create_context)(Context*) = Find(create_context, "rocprofiler_create_context");
  Status (*start_context)(Context) = Find(start_context, "rocprofiler_start_context");
  Status (*stop_context)(Context) = Find(stop_context, "rocprofiler_stop_context");
  Status (*get_time)(rocprofiler_timestamp_t*) = Find(get_time, "rocprofiler_get_timestamp");
  Status (*name_operation)(rocprofiler_callback_tracing_kind_t, rocprofiler_tracing_operation_t,
                           const char** name, uint64_t* length) =
      Find(name_operation, "rocprofiler_query_callback_tracing_kind_operation_name");
  Status (*ask_for_tables)(OnTable*, int tables,
                           void* data) = Find(ask_for_tables,
                                              "rocprofiler_at_intercept_table_registration");

  template <class Function>
  Function* Find(Function*& /*member*/, const char* name) const {
    return reinterpret_cast<Function*>(Symbol(library, name));
  }
};

// What a call returned. It comes last, after a union of arguments that grows with each release.
template <class Payload>
auto ResultOf(const Payload& payload) {
  decltype(payload.retval) result;
  std::memcpy(&result, reinterpret_cast<const char*>(&payload) + payload.size - sizeof(result),
              sizeof(result));
  return result;
}

}  // namespace gpurec::rocprofiler
