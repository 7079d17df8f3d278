// The command processor, which takes AQL packets one after another.

#include <amd_hsa_queue.h>
#include <amd_hsa_signal.h>
#include <hsa_ext_amd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <optional>

#include "stand_ins/kfd/gpu.h"

namespace kfd {
namespace {

// What a queue tells ROCr through its inactive signal.
constexpr int64_t kNeedsScratch = 1;
constexpr int64_t kDoneWithScratch = 512;

constexpr uint8_t kCommandsFormat = 1;  // A vendor's packet, with which ROCr flushes caches.

union Packet {
  hsa_amd_vendor_packet_header_t vendor;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t value;
};

int64_t ValueOf(hsa_signal_t signal) {
  return __atomic_load_n(&At<amd_signal_t>(signal.handle)->value, __ATOMIC_ACQUIRE);
}

void AddTo(hsa_signal_t signal, int64_t amount) {
  amd_signal_t& fields = *At<amd_signal_t>(signal.handle);
  const bool interrupts = fields.event_mailbox_ptr != 0;  // It may be gone once it has changed.
  const uint32_t event = fields.event_id;
  __atomic_add_fetch(&fields.value, amount, __ATOMIC_RELEASE);
  if (interrupts) RaiseEvent(event);
}

bool IsMet(const hsa_amd_barrier_value_packet_t& packet) {
  if (packet.signal.handle == 0) return true;
  const int64_t value = ValueOf(packet.signal) & packet.mask;
  switch (packet.cond) {
    case HSA_SIGNAL_CONDITION_EQ: return value == packet.value;
    case HSA_SIGNAL_CONDITION_NE: return value != packet.value;
    case HSA_SIGNAL_CONDITION_LT: return value < packet.value;
    default: return value >= packet.value;
  }
}

class ComputeEngine final : public Engine {
 public:
  explicit ComputeEngine(const kfd_ioctl_create_queue_args& queue)
      : queue_(
            *At<amd_queue_t>(queue.read_pointer_address - offsetof(amd_queue_t, read_dispatch_id))),
        ring_(At<Packet>(queue.ring_base_address)) {}

  bool Step() override {
    const uint64_t index = queue_.read_dispatch_id;
    if (index == queue_.write_dispatch_id || IsStalled()) return false;
    Packet& slot = ring_[index % queue_.hsa_queue.size];
    const uint16_t type = __atomic_load_n(&slot.vendor.header, __ATOMIC_ACQUIRE) & UINT8_MAX;
    if (type == HSA_PACKET_TYPE_INVALID) return false;
    const Packet packet = slot;
    const bool is_kernel = type == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    if (!(is_kernel ? Dispatch(packet.dispatch) : MayPass(type, packet))) return false;

    const Span ran = running_.value_or(Span{Now(), Now()});
    running_.reset();
    slot.vendor.header = HSA_PACKET_TYPE_INVALID;
    __atomic_store_n(&queue_.read_dispatch_id, index + 1, __ATOMIC_RELEASE);
    Complete(packet.dispatch.completion_signal, ran);
    if (is_kernel && Has(AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE)) {
      returning_scratch_ = true;
      AddTo(queue_.queue_inactive_signal, kDoneWithScratch);
    }
    return true;
  }

 private:
  struct Span {
    Ticks start;
    Ticks end;
  };

  bool Has(uint32_t property) const {
    return (__atomic_load_n(&queue_.queue_properties, __ATOMIC_ACQUIRE) & property) != 0;
  }

  bool IsStalled() {
    returning_scratch_ = returning_scratch_ && Has(AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE);
    return returning_scratch_ || ValueOf(queue_.queue_inactive_signal) != 0;
  }

  // True once the kernel has ended.
  bool Dispatch(const hsa_kernel_dispatch_packet_t& packet) {
    if (packet.private_segment_size > queue_.scratch_wave64_lane_byte_size) {
      Log("scratch", NameOfKernel(packet), packet.private_segment_size);
      AddTo(queue_.queue_inactive_signal, kNeedsScratch);
      return false;
    }
    if (!running_) {
      const Ticks start = Now();
      running_ = {start, start + RunKernel(packet)};
    }
    // No sleep is as short as most kernels.
    for (Ticks now = Now(); now < running_->end; now = Now()) {
      if (running_->end - now > std::chrono::microseconds(10)) return false;
    }
    if (const std::string_view name = NameOfKernel(packet); !name.empty()) {
      Log("kernel", name, (running_->end - running_->start).count() * 10);
    }
    return true;
  }

  static bool MayPass(uint16_t type, const Packet& packet) {
    if (type == HSA_PACKET_TYPE_BARRIER_AND) {
      return std::ranges::all_of(packet.barrier.dep_signal, [](hsa_signal_t signal) {
        return signal.handle == 0 || ValueOf(signal) == 0;
      });
    }
    if (type != HSA_PACKET_TYPE_VENDOR_SPECIFIC) Unsupported("a type of packet", type);
    if (packet.vendor.AmdFormat == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) return IsMet(packet.value);
    if (packet.vendor.AmdFormat == kCommandsFormat) return true;
    Unsupported("a format of vendor's packet", packet.vendor.AmdFormat);
  }

  void Complete(hsa_signal_t signal, Span ran) const {
    if (signal.handle == 0) return;
    if (Has(AMD_QUEUE_PROPERTIES_ENABLE_PROFILING)) {
      At<amd_signal_t>(signal.handle)->start_ts = ran.start.count();
      At<amd_signal_t>(signal.handle)->end_ts = ran.end.count();
    }
    AddTo(signal, -1);
  }

  amd_queue_t& queue_;
  Packet* ring_;
  std::optional<Span> running_;
  bool returning_scratch_ = false;
};

}  // namespace

std::unique_ptr<Engine> MakeComputeEngine(const kfd_ioctl_create_queue_args& queue) {
  return std::make_unique<ComputeEngine>(queue);
}

}  // namespace kfd
