#pragma once

#include <span>
#include <vector>

#include "record/recorder/memo.h"
#include "record/sources/hsa/queues/blits.h"
#include "record/sources/hsa/queues/dispatches.h"

namespace gpurec::hsa {

// Any of the packets that a queue takes. All have their header and their signal in the same places.
union Packet {
  hsa_kernel_dispatch_packet_t dispatch;
  ClusterPacket cluster;
  hsa_barrier_and_packet_t barrier;
  amd_aql_intercept_marker_t marker;
};
static_assert(sizeof(Packet) == 64);

// Records the kernels of one queue. Each gets a completion signal of ours. The program's own moves
// to a barrier packet right behind it, so the GPU fires that, once, whatever becomes of us.
// Ownership: borrows `context` and `transfers`. Must outlive the runtime's queue.
// Threads: the runtime calls Submit on one at a time. The rest need the lock on results.
class Queue {
 public:
  enum class Holds : uint8_t { kRespect, kIgnore };

  // The latest to which this thread has given packets. It may since have gone.
  static inline constinit thread_local const Queue* last_rung = nullptr;

  Queue(Context& context, Transfers& transfers, hsa_agent_t agent);

  // Before any packet comes. `shared` says that an earlier tool rewrites them after us.
  void Open(uint32_t size, bool shared);

  event::DeviceId device() const { return device_; }
  event::StreamId stream() const { return stream_; }

  void Submit(std::span<const Packet> packets,
              hsa_amd_queue_intercept_packet_writer write) noexcept;

  bool IsIdle() const { return dispatches_.First() == nullptr; }

  // Reports the kernels that have ended. May throw std::bad_alloc.
  void Harvest(Holds holds);

  // When the hardware's queue is full, the runtime puts packets aside until the next doorbell or
  // until its handler thread is free, which a host function may be holding. Asked at intervals,
  // this says whether some may be lying there with no doorbell in sight. `has_untaken` is whether
  // the program has written packets that have not come to us.
  bool NeedsDoorbell(bool has_untaken);

  // The kernel that is waiting at this index of the hardware's queue, if it was recorded.
  Dispatch* WaitingAt(uint64_t hardware_index) const;

 private:
  void Rewrite(const Packet& packet) noexcept;
  Dispatch* Record(const Packet& whole);
  void Report(Dispatch& dispatch, Ticks ticks);
  bool IsBackedUp() const;

  Context& context_;
  Transfers& transfers_;
  Blits blits_{context_.recorder};
  hsa_agent_t agent_;
  event::DeviceId device_;
  event::StreamId stream_ = Context::NewStream();
  event::NameId call_;
  recorder::Memo<event::NameId> names_;
  std::vector<Packet> rewritten_;
  bool shared_ = false;
  std::atomic<bool> submitting_ = false;  // Only if it is shared.

  // In packets, as we write them.
  uint64_t backlog_ = 0;  // So many in flight may fill the hardware's queue.
  std::atomic<uint64_t> written_ = 0;
  std::atomic<uint64_t> finished_ = 0;
  std::atomic<bool> was_backed_up_ = false;
  uint64_t written_when_asked_ = 0;
  uint64_t asks_with_untaken_ = 0;

  bool missed_scratch_ = false;
  bool told_of_limit_ = false;
  bool told_of_other_tool_ = false;
  Dispatches dispatches_;
};

}  // namespace gpurec::hsa
