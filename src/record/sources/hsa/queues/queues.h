#pragma once

#include <list>

#include "record/sources/hsa/queues/scratch.h"

namespace gpurec::hsa {

// The program's queues, from their making to their end.
// Ownership: borrows both arguments.
// Threads: any. Nothing throws.
class Queues {
 public:
  // The arguments of hsa_queue_create.
  struct Request {
    hsa_agent_t agent;
    uint32_t size;
    hsa_queue_type32_t type;
    QueueErrorHandler on_error;
    void* data;
    uint32_t private_bytes;
    uint32_t group_bytes;
  };

  Queues(Context& context, Transfers& transfers) : context_(context), transfers_(transfers) {}

  // A queue that cannot be traced is made as the program asked, and a note says so.
  hsa_status_t Create(const Request& request, hsa_queue_t** queue) noexcept;
  hsa_status_t Create(hsa_agent_t agent, QueueDescriptor* descriptors, uint32_t count) noexcept;
  hsa_status_t Destroy(hsa_queue_t* queue) noexcept;

  bool IsTraced(const hsa_queue_t* queue) noexcept;

  // Whether every kernel that was timed has been reported.
  bool AreIdle() noexcept;

  void OnScratchEvent(hsa_amd_tool_event_t given) noexcept;

  // Reports the kernels that have ended.
  void Harvest(Queue::Holds holds = Queue::Holds::kRespect) noexcept;

  // Rings for the queues in which the runtime may have left packets. Due at intervals.
  void RingStalled() noexcept;

  // After this no queue is freed: HIP's exit handler destroys those that threads still launch on.
  void OnExit() noexcept { exiting_ = true; }

  // After this the runtime is not called again, and queues that are left are never freed.
  void OnShutDown() noexcept;

 private:
  struct Traced {
    Traced(Queues& all, const Request& asked)
        : owner(all), request(asked), queue(all.context_, all.transfers_, asked.agent) {}

    Queues& owner;
    Request request;
    Queue queue;
    Scratch scratch{owner.context_.recorder, queue};
    hsa_queue_t* handle = nullptr;
    bool closing = false;
  };

  hsa_queue_t* Trace(const Request& request) noexcept;
  void TraceInstead(hsa_agent_t agent, QueueDescriptor& made) noexcept;
  void NoteUntraced(const Request& request) const noexcept;
  hsa_queue_t* Intercept(Traced& traced);
  bool IsShutDown() const;
  void Retire(hsa_queue_t* queue) noexcept;
  hsa_status_t DestroyOne(hsa_queue_t* queue) noexcept;
  static void OnQueueError(hsa_status_t status, hsa_queue_t* queue, void* data) noexcept;

  // These need the lock on results.
  bool HaveNothingToReport() const;
  std::list<Traced>::iterator Find(const hsa_queue_t* queue);

  Context& context_;
  Transfers& transfers_;
  std::mutex ringing_;  // Keeps a queue from its end while we ring. Taken before that on results.
  std::vector<hsa_queue_t*> retired_;
  std::list<Traced> traced_;  // The newest first, since an address may be reused before we learn.
  std::atomic<bool> exiting_ = false;
  std::list<Traced> kept_;
};

}  // namespace gpurec::hsa
