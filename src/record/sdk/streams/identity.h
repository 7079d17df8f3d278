#pragma once

#include <atomic>
#include <string_view>

#include "record/sdk/boundary.h"

namespace gpurec::sdk {

// The number and the GPU that a stream has in the trace: a backend's, as soon as one knows it.
// Ownership: borrows `device` and `name`.
// Threads: any.
class StreamIdentity {
 public:
  StreamIdentity(const gpurec_device& device, std::string_view name);

  sources::TracedStream Get() noexcept {
    if (!is_final_.load(std::memory_order_acquire) && ProcessRecorder::Get().has_backends())
        [[unlikely]] {
      AskBackends();
    }
    return traced_.load(std::memory_order_relaxed);
  }

 private:
  bool AskBackends() noexcept;

  sources::NativeStream native_;
  std::string_view name_;
  std::atomic<bool> is_final_;
  std::atomic<sources::TracedStream> traced_;
};

}  // namespace gpurec::sdk
