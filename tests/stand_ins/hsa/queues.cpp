// Queues, their interceptors, and a thread for each that plays the packet processor.

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <cstdio>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "stand_ins/hsa/scratch.h"

namespace stand_in {
namespace {

using Packet = hsa_kernel_dispatch_packet_t;

int TypeOf(const Packet& packet) { return packet.header & 0xff; }
bool HasClusters(const Packet& packet) {
  return TypeOf(packet) == HSA_PACKET_TYPE_VENDOR_SPECIFIC && (packet.setup & 0xff) == 3;
}
bool WaitsForEarlier(const Packet& packet) {
  return (packet.header & (1 << HSA_PACKET_HEADER_BARRIER)) != 0;
}

class Queue;

// What the program holds. The same few are used again.
struct Handle {
  hsa_queue_t fields{};
  amd_signal_t doorbell{};
  Queue* queue = nullptr;
};

class Queue {
 public:
  using OnError = void (*)(hsa_status_t, hsa_queue_t*, void*);

  Queue(Handle& handle, uint32_t size, OnError on_error, void* data, bool can_intercept)
      : handle_(handle.fields),
        on_error_(on_error),
        data_(data),
        can_intercept_(can_intercept),
        ring_(size, {.header = HSA_PACKET_TYPE_INVALID}) {
    handle.doorbell.kind = AMD_SIGNAL_KIND_DOORBELL;
    handle.doorbell.reserved2 = HandleOf(this);
    handle.fields = {.base_address = ring_.data(),
                     .doorbell_signal = {HandleOf(&handle.doorbell)},
                     .size = size};
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  ~Queue() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
      changed_.notify_one();
    }
    processor_.join();
    Post([this] {
      scratch_.DropAll();
      if (Mode("stray")) scratch_.TellStrays();
    });
    AwaitPosted();
  }

  hsa_status_t Intercept(hsa_amd_queue_intercept_handler handler, void* data) {
    if (!can_intercept_) return HSA_STATUS_ERROR_INVALID_QUEUE;
    interceptors_.emplace_back(handler, data);
    return HSA_STATUS_SUCCESS;
  }

  void Ring() {
    static const uint64_t most = Mode("later") ? 8 : 1;
    const std::scoped_lock lock(doorbell_mutex_);
    Require(ringing == nullptr, "an interceptor rings no doorbell");
    ringing = this;
    for (;;) {
      const size_t first = read_index % ring_.size();
      size_t count = 0;
      while (count < most && first + count < ring_.size() &&
             (__atomic_load_n(&ring_[first + count].header, __ATOMIC_ACQUIRE) & 0xff) !=
                 HSA_PACKET_TYPE_INVALID) {
        ++count;
      }
      if (count == 0) break;
      depth_ = interceptors_.size();
      writes_ = 0;
      Write(&ring_[first], count);
      Require(writes_ == 1, "packets are written in one call, as only one may overflow");
      for (Packet& packet : std::span(&ring_[first], count)) {
        __atomic_store_n(&packet.header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
      }
      read_index += count;
    }
    ringing = nullptr;
  }

  void ReclaimScratch() { scratch_.ReclaimAll(); }

  std::atomic<uint64_t> write_index = 0;
  std::atomic<uint64_t> read_index = 0;
  std::atomic<bool> profiling = false;
  bool active = true;
  hsa_amd_queue_priority_t priority = HSA_AMD_QUEUE_PRIORITY_NORMAL;
  uint32_t mask = UINT32_MAX;

 private:
  struct Running {
    hsa_signal_t signal;
    uint64_t start;
  };

  static constexpr uint32_t kLatest = 16;
  static inline thread_local Queue* ringing = nullptr;

  static void Write(const void* packets, uint64_t count) {
    Queue& queue = *ringing;
    if (queue.depth_ == 0) {
      queue.Submit({static_cast<const Packet*>(packets), count});
      return;
    }
    const auto [handler, data] = queue.interceptors_[--queue.depth_];
    handler(packets, count, queue.read_index, data, Write);
    ++queue.depth_;
  }

  // Now and then a packet of the runtime's own goes in, as when the hardware's queue is full.
  void Submit(std::span<const Packet> packets) {
    ++writes_;
    const std::scoped_lock lock(mutex_);
    const auto push = [&](const Packet& packet) {
      hardware_.push_back(latest_[submitted_++ % kLatest] = packet);
    };
    for (const Packet& packet : packets) {
      if (TypeOf(packet) == HSA_PACKET_TYPE_VENDOR_SPECIFIC && !HasClusters(packet)) {
        const auto marker = std::bit_cast<amd_aql_intercept_marker_t>(packet);
        Require(marker.format == AMD_AQL_FORMAT_INTERCEPT_MARKER && !Mode("5.7"),
                "markers need 6.0");
        hsa_queue_t ring{.base_address = latest_.data(), .size = kLatest};
        marker.callback(&marker, &ring, submitted_);
        continue;
      }
      if (can_intercept_ && submitted_ % 7 == 3) push({.header = HSA_PACKET_TYPE_BARRIER_AND});
      push(packet);
    }
    changed_.notify_one();
  }

  void Process() {
    std::vector<Packet> packets;
    for (uint64_t index = 0;; packets.clear()) {
      {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return stopping_ || !hardware_.empty(); });
        if (stopping_) return;
        packets.swap(hardware_);
      }
      for (const Packet& packet : packets) Execute(packet, index++);
      EndRunning();
    }
  }

  void Execute(const Packet& packet, uint64_t index) {
    if (WaitsForEarlier(packet)) {
      EndRunning();
      stopped_ |= spinning_;
    }
    if (stopped_) return;
    if (TypeOf(packet) != HSA_PACKET_TYPE_KERNEL_DISPATCH && !HasClusters(packet)) {
      const uint64_t now = profiling ? SystemTicks() : 0;
      Complete(packet.completion_signal, now, now);
      return;
    }
    const uint32_t bytes = packet.private_segment_size;
    if (scratch_.Lacks(bytes) && !GetScratch(bytes, index)) return;
    const std::string name = KernelAt(packet.kernel_object);
    if (name == "spin") {
      spinning_ = true;
      return;
    }
    static const bool blank = Mode("blank");
    const bool timed = profiling && !(blank && name == "tock");
    running_.push_back({packet.completion_signal, timed ? SystemTicks() : 0});
    if (bytes < Scratch::kUseOnceFrom) return;
    EndRunning();
    scratch_.ForgetUsedOnce();
    Post([this] { scratch_.TellUsedOnceFreed(); });
  }

  // The last to begin is the first to end.
  void EndRunning() {
    for (; !running_.empty(); running_.pop_back()) {
      const Running kernel = running_.back();
      Complete(kernel.signal, kernel.start, std::max(SystemTicks(), kernel.start + 1));
    }
  }

  bool GetScratch(uint32_t bytes, uint64_t index) {
    EndRunning();
    stopped_ = bytes >= Scratch::kFailsFrom;
    const auto restarted = std::make_shared<std::atomic<bool>>();
    Post([=, this] {
      if (Mode("retry")) scratch_.Allocate(bytes, index, [] {});
      scratch_.Allocate(bytes, index, [&] { *restarted = true; });
      if (bytes >= Scratch::kFailsFrom) {
        on_error_(HSA_STATUS_ERROR_OUT_OF_RESOURCES, &handle_, data_);
      }
    });
    while (!*restarted) std::this_thread::yield();
    return !stopped_;
  }

  hsa_queue_t& handle_;
  OnError on_error_;
  void* data_;
  bool can_intercept_;
  std::vector<Packet> ring_;

  std::mutex doorbell_mutex_;
  std::vector<std::pair<hsa_amd_queue_intercept_handler, void*>> interceptors_;
  size_t depth_ = 0;
  int writes_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Packet> hardware_;
  std::array<Packet, kLatest> latest_{};  // As a marker sees the hardware's ring.
  uint64_t submitted_ = 0;
  bool stopping_ = false;

  std::vector<Running> running_;
  bool spinning_ = false;
  bool stopped_ = false;
  Scratch scratch_{&handle_};
  std::thread processor_{&Queue::Process, this};
};

std::mutex handles_mutex;
std::array<Handle, 64> handles;

Queue& Find(const hsa_queue_t* queue) { return *reinterpret_cast<const Handle*>(queue)->queue; }

template <bool kCanIntercept>
hsa_status_t Create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                    Queue::OnError on_error, void* data, uint32_t /*private_bytes*/,
                    uint32_t /*group_bytes*/, hsa_queue_t** out) {
  if (out == nullptr || !std::has_single_bit(size)) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  if (agent.handle == kCpu.handle) return HSA_STATUS_ERROR_INVALID_QUEUE_CREATION;
  Require(!kCanIntercept || type != HSA_QUEUE_TYPE_COOPERATIVE, "a shared queue is not wrapped");
  Require(!kCanIntercept || agent.handle != kNpu.handle, "only a GPU's queue is wrapped");
  const std::scoped_lock lock(handles_mutex);
  auto* handle = std::ranges::find(handles, nullptr, &Handle::queue);
  if (handle == handles.end()) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  handle->queue = new Queue(*handle, size, on_error, data, kCanIntercept);
  *out = &handle->fields;
  return HSA_STATUS_SUCCESS;
}

}  // namespace

hsa_status_t CreateQueues(hsa_agent_t agent, workload::HsaQueueDescriptor* all, uint32_t count) {
  hsa_status_t first_failure = HSA_STATUS_SUCCESS;
  for (workload::HsaQueueDescriptor& one : std::span(all, count)) {
    one.queue = nullptr;
    // Version 2 stands for one that is still to come.
    const bool valid = (one.version == 1 || one.version == 2) && one.bytes % sizeof(Packet) == 0;
    const hsa_status_t status = valid ? Create<false>(agent, one.bytes / sizeof(Packet), one.type,
                                                      one.on_error, one.data, 0, 0, &one.queue)
                                      : HSA_STATUS_ERROR_INVALID_ARGUMENT;
    if (first_failure == HSA_STATUS_SUCCESS) first_failure = status;
    if (status != HSA_STATUS_SUCCESS) continue;
    Find(one.queue).priority = one.priority;
    if (one.mask_bits != 0) Find(one.queue).mask = *one.mask;
  }
  return first_failure;
}

hsa_status_t AcquireQueue(hsa_agent_t agent, hsa_queue_type_t type,
                          hsa_amd_queue_priority_t /*priority*/, Queue::OnError on_error,
                          void* data, uint64_t /*flags*/, hsa_queue_t** out) {
  return Create<false>(agent, 4096, type, on_error, data, 0, 0, out);
}

// What ROCr gives no way to ask: a queue's settings, and how many queues are active.
extern "C" void StandInDescribe(const hsa_queue_t* queue) {
  const std::scoped_lock lock(handles_mutex);
  std::printf("size %u, priority %d, mask %x, one of %td\n", queue->size, Find(queue).priority,
              Find(queue).mask, std::ranges::count_if(handles, [](const Handle& one) {
                return one.queue != nullptr && one.queue->active;
              }));
}

void FillQueues(CoreApiTable& core, AmdExtTable& amd) {
  amd.hsa_amd_queue_set_priority_fn = [](hsa_queue_t* queue, hsa_amd_queue_priority_t priority) {
    if (Mode("fixed")) return HSA_STATUS_ERROR;
    Find(queue).priority = priority;
    return HSA_STATUS_SUCCESS;
  };
  amd.hsa_amd_queue_cu_set_mask_fn = [](const hsa_queue_t* queue, uint32_t bits,
                                        const uint32_t* mask) {
    Require(bits == 32, "the stand-in's masks are of one word");
    Find(queue).mask = *mask;
    return HSA_STATUS_SUCCESS;
  };
  core.hsa_queue_create_fn = Create<false>;
  amd.hsa_amd_queue_intercept_create_fn = Create<true>;
  amd.hsa_amd_queue_intercept_register_fn = [](hsa_queue_t* queue, auto handler, void* data) {
    return Find(queue).Intercept(handler, data);
  };
  core.hsa_queue_destroy_fn = [](hsa_queue_t* queue) {
    delete &Find(queue);
    const std::scoped_lock lock(handles_mutex);
    reinterpret_cast<Handle*>(queue)->queue = nullptr;
    return HSA_STATUS_SUCCESS;
  };
  core.hsa_queue_inactivate_fn = [](hsa_queue_t* queue) {
    Find(queue).active = false;
    return HSA_STATUS_SUCCESS;
  };
  core.hsa_queue_load_write_index_relaxed_fn = [](const hsa_queue_t* queue) {
    return Find(queue).write_index.load();
  };
  core.hsa_queue_add_write_index_relaxed_fn = [](const hsa_queue_t* queue, uint64_t count) {
    return Find(queue).write_index.fetch_add(count);
  };
  core.hsa_queue_load_read_index_scacquire_fn = [](const hsa_queue_t* queue) {
    return Find(queue).read_index.load();
  };
  core.hsa_signal_store_screlease_fn = [](hsa_signal_t signal, int64_t value) {
    auto& fields = At<amd_signal_t>(signal.handle);
    if (fields.kind == AMD_SIGNAL_KIND_DOORBELL) {
      At<Queue>(fields.reserved2).Ring();
    } else {
      __atomic_store_n(&fields.value, value, __ATOMIC_RELEASE);
    }
  };
  amd.hsa_amd_profiling_set_profiler_enabled_fn = [](hsa_queue_t* queue, int enable) {
    Find(queue).profiling = enable != 0;
    return HSA_STATUS_SUCCESS;
  };
  amd.hsa_amd_agent_set_async_scratch_limit_fn = [](hsa_agent_t /*agent*/, size_t /*limit*/) {
    const std::scoped_lock lock(handles_mutex);
    for (const Handle& handle : handles) {
      if (Queue* queue = handle.queue) Post([queue] { queue->ReclaimScratch(); });
    }
    AwaitPosted();
    return HSA_STATUS_SUCCESS;
  };
}

}  // namespace stand_in
