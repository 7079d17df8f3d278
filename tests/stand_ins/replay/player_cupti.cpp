// The player's libcupti.so.13. What is not here answers CUPTI_ERROR_NOT_SUPPORTED.

#include "stand_ins/replay/player.h"

namespace replay {
namespace {

template <class... Arguments>
CUptiResult Tell(void* out, const char* function, Arguments... arguments) {
  const int result = Recall(out, Question(function, arguments...));
  return result < 0 ? CUPTI_ERROR_NOT_SUPPORTED : static_cast<CUptiResult>(result);
}

template <class T>
CUptiResult Set(T& place, const std::type_identity_t<T>& value) {
  const std::scoped_lock lock(ThePlayer().mutex);
  place = value;
  return CUPTI_SUCCESS;
}

CUptiResult Switch(CUpti_ActivityKind kind, bool on) {
  if (kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return CUPTI_SUCCESS;
  return Set(ThePlayer().times_kernels, on);
}

}  // namespace
}  // namespace replay

using namespace replay;

CUptiResult cuptiGetVersion(uint32_t* out) TELL();
CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* out) TELL(context);
CUptiResult cuptiGetContextId(CUcontext context, uint32_t* out) TELL(context);
CUptiResult cuptiGetGraphId(CUgraph graph, uint32_t* out) TELL(graph);
CUptiResult cuptiGetGraphExecId(CUgraphExec exec, uint32_t* out) TELL(exec);
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* out) TELL(node);
CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread,
                               uint32_t* out) TELL(context, stream, per_thread);

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* data) {
  Set(*handle, ToPointer<CUpti_Subscriber_st>(1));
  Set(ThePlayer().subscriber_data, data);
  return Set(ThePlayer().subscriber, callback);
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  return Set(ThePlayer().enabled, {});
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const std::scoped_lock lock(ThePlayer().mutex);
  ThePlayer().enabled.erase({domain, id});
  if (enable != 0) ThePlayer().enabled.emplace(domain, id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle,
                              CUpti_CallbackDomain domain) {
  for (CUpti_CallbackId id = 0; id < CUPTI_DRIVER_TRACE_CBID_SIZE; ++id) {
    cuptiEnableCallback(enable, handle, domain, id);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  return Set(ThePlayer().clock, clock);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  Set(ThePlayer().request, request);
  return Set(ThePlayer().complete, complete);
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return Switch(kind, true); }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return Switch(kind, false); }

// The tape has the records of the capture's own settings, whatever this is given.
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute /*attribute*/, size_t* /*size*/,
                                      void* /*value*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  CatchUp(flag != 0 ? Flush::kForced : Flush::kOrdinary);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t /*size*/, CUpti_Activity** record) {
  const std::scoped_lock lock(ThePlayer().mutex);
  const auto found = ThePlayer().flushed.find(buffer);
  if (found == ThePlayer().flushed.end()) return CUPTI_ERROR_INVALID_KIND;
  for (const Word offset : found->second.offsets) {
    if (ToWord(buffer) + offset <= ToWord(*record)) continue;
    *record = ToPointer<CUpti_Activity>(ToWord(buffer) + offset);
    return CUPTI_SUCCESS;
  }
  return found->second.last_result;
}
