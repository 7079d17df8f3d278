#pragma once

#include <cupti.h>

#include <string>

#include "base/symbol.h"

namespace gpurec::cuda {

// The functions of whichever CUPTI was found at run time.
// Ownership: the library is never unloaded.
struct Cupti {
  // Throws Error, with the remedy, if none fits this program and driver.
  static Cupti Load(int driver_version);

  // Throws Error, with the remedy, unless `result` is success.
  void Check(CUptiResult result, const char* action) const;

  // Whether each thread has buffers of its own, which every flush retires. With one for all, CUPTI
  // writes on into it for as long as anything there is unfinished.
  bool HasBuffersPerThread() const;

  // Whether each launch of a kernel leaks kLeakedBytes on the host, once there has been a graph.
  bool LeaksAfterGraphs() const;
  static constexpr uint64_t kLeakedBytes = 32;

  void* library;
  std::string path;
  GPUREC_VENDOR_FUNCTION(get_version, cuptiGetVersion);
  GPUREC_VENDOR_FUNCTION(get_result_string, cuptiGetResultString);
  GPUREC_VENDOR_FUNCTION(subscribe, cuptiSubscribe);
  GPUREC_VENDOR_FUNCTION(unsubscribe, cuptiUnsubscribe);
  GPUREC_VENDOR_FUNCTION(enable_callback, cuptiEnableCallback);
  GPUREC_VENDOR_FUNCTION(get_device_id, cuptiGetDeviceId);
  GPUREC_VENDOR_FUNCTION(get_stream_id, cuptiGetStreamIdEx);
  GPUREC_VENDOR_FUNCTION(register_clock, cuptiActivityRegisterTimestampCallback);
  GPUREC_VENDOR_FUNCTION(register_buffers, cuptiActivityRegisterCallbacks);
  GPUREC_VENDOR_FUNCTION(set_attribute, cuptiActivitySetAttribute);
  GPUREC_VENDOR_FUNCTION(enable_activity, cuptiActivityEnable);
  GPUREC_VENDOR_FUNCTION(disable_activity, cuptiActivityDisable);
  GPUREC_VENDOR_FUNCTION(get_node_id, cuptiGetGraphNodeId);
  GPUREC_VENDOR_FUNCTION(flush, cuptiActivityFlushAll);
  GPUREC_VENDOR_FUNCTION(next_record, cuptiActivityGetNextRecord);
  GPUREC_VENDOR_FUNCTION(dropped_records, cuptiActivityGetNumDroppedRecords);
};

}  // namespace gpurec::cuda
