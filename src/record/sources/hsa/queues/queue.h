#pragma once

#include <span>
#include <vector>

#include "record/recorder/memo.h"
#include "record/sources/hsa/context.h"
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
// Ownership: borrows `context`. Must outlive the runtime's queue.
// Threads: the runtime calls Submit on one at a time. The rest need the lock on results.
class Queue {
 public:
  enum class Holds : uint8_t { kRespect, kIgnore };

  Queue(Context& context, hsa_agent_t agent);

  event::DeviceId device() const { return device_; }
  event::StreamId stream() const { return stream_; }

  void Submit(std::span<const Packet> packets,
              hsa_amd_queue_intercept_packet_writer write) noexcept;

  bool IsIdle() const { return dispatches_.First() == nullptr; }

  // Reports the kernels that have ended. May throw std::bad_alloc.
  void Harvest(Holds holds);

  // The kernel that is waiting at this index of the hardware's queue, if it was recorded.
  Dispatch* WaitingAt(uint64_t hardware_index) const;

 private:
  void Rewrite(const Packet& packet) noexcept;
  Dispatch* Record(const Packet& whole);

  Context& context_;
  hsa_agent_t agent_;
  event::DeviceId device_;
  event::StreamId stream_ = Context::NewStream();
  event::NameId call_;
  recorder::Memo<event::NameId> names_;
  std::vector<Packet> rewritten_;
  bool missed_scratch_ = false;
  bool told_of_limit_ = false;
  Dispatches dispatches_;
};

}  // namespace gpurec::hsa
