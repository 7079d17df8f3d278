#include "record/sources/hsa/queues/queues.h"

#include <algorithm>
#include <utility>

#include "record/recorder/guest.h"

namespace gpurec::hsa {
namespace {

using recorder::Guarded;

void OnPackets(const void* packets, uint64_t count, uint64_t /*index*/, void* queue,
               hsa_amd_queue_intercept_packet_writer write) {
  static_cast<Queue*>(queue)->Submit({static_cast<const Packet*>(packets), count}, write);
}

hsa_status_t Make(decltype(&hsa_queue_create) create, const Queues::Request& request,
                  hsa_queue_t** queue) {
  return create(request.agent, request.size, request.type, request.on_error, request.data,
                request.private_bytes, request.group_bytes, queue);
}

}  // namespace

hsa_status_t Queues::Create(const Request& request, hsa_queue_t** queue) noexcept {
  if (hsa_queue_t* made = queue != nullptr ? Trace(request) : nullptr) {
    *queue = made;
    return HSA_STATUS_SUCCESS;
  }
  const hsa_status_t status = Make(next.core.hsa_queue_create_fn, request, queue);
  if (status == HSA_STATUS_SUCCESS) NoteUntraced(request);
  return status;
}

// The runtime cannot intercept a queue that is made this way. It makes each all the same, so that
// it is the one to judge the request.
hsa_status_t Queues::Create(hsa_agent_t agent, QueueDescriptor* descriptors,
                            uint32_t count) noexcept {
  const auto create = next.later.queue_create;
  if (descriptors == nullptr || count == 0) return create(agent, descriptors, count);
  hsa_status_t first_failure = HSA_STATUS_SUCCESS;
  for (uint32_t index = 0; index < count; ++index) {
    QueueDescriptor& descriptor = descriptors[index];
    // Another version may have another size, so the rest go as they are.
    const bool known = descriptor.version == QueueDescriptor::kVersion;
    const hsa_status_t status = create(agent, &descriptor, known ? 1 : count - index);
    if (first_failure == HSA_STATUS_SUCCESS) first_failure = status;
    if (!known) {
      context_.recorder.Note(
          "kernels on some HSA queues may be missing: they were asked for in a way that is newer "
          "than this gpurec knows; upgrade gpurec");
      break;
    }
    if (status == HSA_STATUS_SUCCESS) TraceInstead(agent, descriptor);
  }
  return first_failure;
}

// Null if it cannot be traced.
hsa_queue_t* Queues::Trace(const Request& request) noexcept {
  // The runtime shares one cooperative queue, and would delete it along with an interceptor.
  if (request.type == HSA_QUEUE_TYPE_COOPERATIVE || !context_.agents.IsGpu(request.agent)) {
    return nullptr;
  }
  hsa_queue_t* made = nullptr;
  Guarded(context_.recorder, [&] {
    std::list<Traced> one;
    Traced& traced = one.emplace_back(*this, request);
    traced.handle = made = Intercept(traced);
    if (made == nullptr) return;
    const std::scoped_lock lock(context_.results);
    traced_.splice(traced_.begin(), one);
  });
  return made;
}

// Ours has its packets in the host's memory, wherever the program asked for them.
void Queues::TraceInstead(hsa_agent_t agent, QueueDescriptor& made) noexcept {
  if (made.engine != QueueDescriptor::kComputeEngine) return;
  const Request request{.agent = agent,
                        .size = static_cast<uint32_t>(made.ring_bytes / sizeof(Packet)),
                        .type = made.type,
                        .on_error = made.on_error,
                        .data = made.data,
                        .private_bytes = made.private_bytes,
                        .group_bytes = UINT32_MAX};
  const auto make_alike = [&](hsa_queue_t* queue) {
    if (made.priority != HSA_AMD_QUEUE_PRIORITY_NORMAL &&
        next.amd.hsa_amd_queue_set_priority_fn(queue, made.priority) != HSA_STATUS_SUCCESS) {
      return false;
    }
    return made.mask_bits == 0 || next.amd.hsa_amd_queue_cu_set_mask_fn(
                                      queue, made.mask_bits, made.mask) == HSA_STATUS_SUCCESS;
  };
  hsa_queue_t* ours = Trace(request);
  if (ours != nullptr && make_alike(ours)) {
    Retire(std::exchange(made.queue, ours));
    return;
  }
  if (ours != nullptr) Retire(ours);
  NoteUntraced(request);
}

// To destroy a queue is to wait for the runtime's handler thread. So one that the program will not
// get only gives up its place on the GPU, and goes when the program destroys one of its own.
void Queues::Retire(hsa_queue_t* queue) noexcept {
  next.core.hsa_queue_inactivate_fn(queue);
  Guarded(context_.recorder, [&] {
    const std::scoped_lock lock(context_.results);
    retired_.push_back(queue);
  });
}

void Queues::NoteUntraced(const Request& request) const noexcept {
  if (!context_.agents.IsGpu(request.agent)) return;
  context_.recorder.Note(
      request.type == HSA_QUEUE_TYPE_COOPERATIVE
          ? "kernels on ROCm's cooperative queue are not recorded"
          : "kernels on one HSA queue are not recorded: ROCm would not intercept it");
}

hsa_queue_t* Queues::Intercept(Traced& traced) {
  Request request = traced.request;
  if (request.on_error != nullptr) {  // With none, the runtime has a handler of its own.
    request.on_error = OnQueueError;
    request.data = &traced;
  }
  const auto attempt = [&](decltype(&hsa_queue_create) create, bool shared) -> hsa_queue_t* {
    hsa_queue_t* queue = nullptr;
    if (Make(create, request, &queue) != HSA_STATUS_SUCCESS) return nullptr;
    traced.queue.Open(queue->size, shared);
    if (next.amd.hsa_amd_queue_intercept_register_fn(queue, OnPackets, &traced.queue) !=
        HSA_STATUS_SUCCESS) {
      Retire(queue);
      return nullptr;
    }
    next.amd.hsa_amd_profiling_set_profiler_enabled_fn(queue, 1);
    return queue;
  };
  // If an earlier tool makes queues and intercepts their packets, its queue takes a second handler.
  const auto usual = next.core.hsa_queue_create_fn;
  hsa_queue_t* shared = IsTheRuntimes(usual) ? nullptr : attempt(usual, true);
  return shared != nullptr ? shared : attempt(next.amd.hsa_amd_queue_intercept_create_fn, false);
}

hsa_status_t Queues::Destroy(hsa_queue_t* queue) noexcept {
  if (IsShutDown()) return next.core.hsa_queue_destroy_fn(queue);
  std::unique_lock lock(context_.results);
  const std::vector<hsa_queue_t*> retired = std::exchange(retired_, {});
  lock.unlock();
  for (hsa_queue_t* one : retired) DestroyOne(one);
  return DestroyOne(queue);
}

hsa_status_t Queues::DestroyOne(hsa_queue_t* queue) noexcept {
  std::unique_lock ringing(ringing_);
  std::unique_lock lock(context_.results);
  const auto traced = Find(queue);
  const bool known = traced != traced_.end();
  if (known) traced->closing = true;
  lock.unlock();
  ringing.unlock();

  const hsa_status_t status = next.core.hsa_queue_destroy_fn(queue);  // It may free scratch.
  if (!known || status != HSA_STATUS_SUCCESS) return status;
  Harvest();
  std::list<Traced> gone;
  const std::scoped_lock again(context_.results);
  traced->scratch.OnQueueGone(context_.recorder.clock().Now());
  std::list<Traced>& place = exiting_ ? kept_ : gone;
  place.splice(place.end(), traced_, traced);
  return status;
}

bool Queues::IsTraced(const hsa_queue_t* queue) noexcept {
  const std::scoped_lock lock(context_.results);
  return Find(queue) != traced_.end();
}

bool Queues::AreIdle() noexcept {
  const std::scoped_lock lock(context_.results);
  return HaveNothingToReport();
}

void Queues::OnScratchEvent(hsa_amd_tool_event_t given) noexcept {
  const Time now = context_.recorder.clock().Now();
  const std::optional<ScratchEvent> event = ScratchEvent::From(given);
  const std::scoped_lock lock(context_.results);
  if (context_.shut_down) return;
  const auto traced = event ? Find(event->queue) : traced_.end();
  if (!event || traced == traced_.end() || !traced->scratch.Add(*event, now)) {
    context_.recorder.Lose(event::LossKind::kStrayScratch, 1);
  }
}

// The program's handler is likely to abort.
void Queues::OnQueueError(hsa_status_t status, hsa_queue_t* queue, void* data) noexcept {
  Traced& traced = *static_cast<Traced*>(data);
  Context& context = traced.owner.context_;
  traced.owner.Harvest();
  if (status == HSA_STATUS_ERROR_OUT_OF_RESOURCES) {
    const std::scoped_lock lock(context.results);
    traced.scratch.OnOutOfMemory(context.recorder.clock().Now());
  }
  Guarded(context.recorder, [&] {
    context.recorder.Note("ROCm stopped the queue of stream " +
                          std::to_string(static_cast<uint32_t>(traced.queue.stream())) + ": " +
                          Describe(status));
  });
  traced.request.on_error(status, queue, traced.request.data);
}

void Queues::Harvest(Queue::Holds holds) noexcept {
  const std::scoped_lock lock(context_.results);
  if (HaveNothingToReport()) return;
  Guarded(context_.recorder, [&] {
    context_.timebase.Observe();
    for (Traced& traced : traced_) traced.queue.Harvest(holds);
  });
}

void Queues::RingStalled() noexcept {
  Guarded(context_.recorder, [&] {
    const std::scoped_lock ringing(ringing_);
    std::vector<const hsa_queue_t*> stalled;
    std::unique_lock lock(context_.results);
    if (context_.shut_down) return;
    for (Traced& traced : traced_) {
      if (traced.closing) continue;
      const bool has_untaken = next.core.hsa_queue_load_read_index_scacquire_fn(traced.handle) <
                               next.core.hsa_queue_load_write_index_relaxed_fn(traced.handle);
      if (traced.queue.NeedsDoorbell(has_untaken)) stalled.push_back(traced.handle);
    }
    lock.unlock();
    for (const hsa_queue_t* queue : stalled) {
      const uint64_t last = next.core.hsa_queue_load_write_index_relaxed_fn(queue) - 1;
      next.core.hsa_signal_store_screlease_fn(queue->doorbell_signal, static_cast<int64_t>(last));
    }
  });
}

void Queues::OnShutDown() noexcept {
  if (IsShutDown()) return;
  Harvest(Queue::Holds::kIgnore);
  const std::scoped_lock ringing(ringing_);
  const std::scoped_lock lock(context_.results);
  for (Traced& traced : traced_) traced.scratch.OnQueueGone(context_.recorder.clock().Now());
  context_.shut_down = true;
}

// As it is in the child of a fork, where `ringing_` may be held for good.
bool Queues::IsShutDown() const {
  const std::scoped_lock lock(context_.results);
  return context_.shut_down;
}

bool Queues::HaveNothingToReport() const {
  return context_.shut_down ||
         std::ranges::all_of(traced_, [](const Traced& traced) { return traced.queue.IsIdle(); });
}

std::list<Queues::Traced>::iterator Queues::Find(const hsa_queue_t* queue) {
  return std::ranges::find(traced_, queue, &Traced::handle);
}

}  // namespace gpurec::hsa
