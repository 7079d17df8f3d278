#include "record/sdk/streams/identity.h"

namespace gpurec::sdk {
namespace {

// A backend counts its streams from 1, and one that it does not know must not pass for another.
constexpr uint32_t kPastBackendNumbers = 1000;

constinit std::atomic<uint32_t> streams_numbered = 0;

event::Api ApiOf(const gpurec_device& device) {
  if (device.api == GPUREC_API_CUDA) return event::Api::kCuda;
  if (device.api == GPUREC_API_OPENCL) return event::Api::kOpenCl;
  return device.api == GPUREC_API_HIP ? event::Api::kHsa : event::Api::kUnknown;
}

}  // namespace

StreamIdentity::StreamIdentity(const gpurec_device& device, std::string_view name)
    : native_{ApiOf(device), device.handle},
      name_(name),
      is_final_(native_.api == event::Api::kUnknown) {
  const bool has_backends = ProcessRecorder::Get().has_backends();
  if (!is_final_ && has_backends && AskBackends()) return;
  uint32_t number = device.stream_id;
  if (number == 0 && !is_final_)
    number = ++streams_numbered + (has_backends ? kPastBackendNumbers : 0);
  const gpurec_gpu gpu = device.find_gpu != nullptr ? device.find_gpu(device.self) : 0;
  traced_ = {event::DeviceId{gpu}, event::StreamId{number}};
}

[[gnu::noinline]] bool StreamIdentity::AskBackends() noexcept {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  const sources::TracedStream found = recorder.all_sources().Locate(native_);
  if (found.stream == event::StreamId::kNone) return false;
  traced_ = found;
  if (!is_final_.exchange(true) && !name_.empty())
    recorder.annotations().NameStream(found.stream, name_);
  return true;
}

}  // namespace gpurec::sdk
