#include "record/sources/cuda/places.h"

#include <map>
#include <mutex>
#include <string>

namespace gpurec::cuda {
namespace {

constinit std::mutex names_mutex;

std::map<CUstream, std::string>& Names() {
  static auto* const names = new std::map<CUstream, std::string>();
  return *names;
}

}  // namespace

void Places::Name(CUstream handle, std::string_view name) {
  const std::scoped_lock lock(names_mutex);
  if (Names().size() < event::Label::kMaxCount) Names()[handle] = name;
  ++epoch;
}

void Places::Forget(CUstream handle) {
  const std::scoped_lock lock(names_mutex);
  if (handle != nullptr) Names().erase(handle);
  ++epoch;
}

void Places::Label(recorder::Recorder& recorder, CUstream handle, event::StreamId stream) {
  const std::scoped_lock lock(names_mutex);
  if (const auto named = Names().find(handle); named != Names().end()) {
    recorder.annotations().NameStream(stream, named->second);
  }
}

event::DeviceId Places::DeviceOf(CUcontext context) {
  uint32_t ordinal = 0;
  const bool known = context != nullptr && cupti_.get_device_id(context, &ordinal) == CUPTI_SUCCESS;
  return known ? devices_.Find(ordinal) : event::DeviceId::kNone;
}

Place Places::Locate(CUstream handle) {
  CUcontext context = nullptr;
  const BesideCaptures relaxed(driver_);
  driver_.get_stream_context(handle, &context);
  return LookUp(context, handle);
}

Place Places::LookUp(CUcontext context, CUstream handle) {
  const uint32_t now = Epoch();
  CUcontext home = driver_.ContextOf(handle).value_or(context);
  const event::DeviceId device = DeviceOf(home);
  const bool per_thread = handle == CU_STREAM_PER_THREAD;
  uint32_t stream = 0;
  if (home == nullptr ||
      cupti_.get_stream_id(home, handle, uint8_t{per_thread}, &stream) != CUPTI_SUCCESS) {
    return {.device = device};
  }
  Label(recorder_, handle, event::StreamId{stream});
  return {context, handle, now, device, event::StreamId{stream}};
}

}  // namespace gpurec::cuda
