#pragma once

#include <gpurec/gpurec.h>

#include <atomic>
#include <memory_resource>
#include <mutex>
#include <optional>

#include "trace/event/values.h"

namespace gpurec::sdk {

struct Event {
  void* native = nullptr;

  // Advances before anything may overwrite the event's time. A time is good only if this has not
  // changed since the event was armed for it.
  std::atomic<uint32_t> version = 0;

  bool retired = false;  // The rest are the pool's.
  Event* next_free = nullptr;
  Event* next_made = nullptr;
};

struct EventPair {
  Event* begin = nullptr;
  Event* end = nullptr;
};

// The native events of one stream. It grows on demand, up to a cap.
// Ownership: owns the events; borrows `device` and `memory`.
// Threads: any. No device call is made under its lock.
class EventPool {
 public:
  EventPool(const gpurec_device& device, std::pmr::memory_resource& memory, size_t cap)
      : device_(device), allocator_(&memory), cap_(cap) {}
  EventPool(const EventPool&) = delete;
  EventPool& operator=(const EventPool&) = delete;
  ~EventPool();

  // Both events of a zone, or the reason that it gets neither.
  std::optional<event::LossKind> Acquire(EventPair& pair) noexcept;
  void Release(EventPair pair) noexcept;

  // For an event that a graph may write to at any time: it is never used again.
  void Retire(Event& event) noexcept;

 private:
  Event* TakeFree() noexcept;
  std::optional<event::LossKind> Make(Event*& event) noexcept;

  const gpurec_device& device_;
  std::pmr::polymorphic_allocator<> allocator_;
  size_t cap_;
  std::atomic<size_t> count_ = 0;
  std::mutex mutex_;
  Event* free_ = nullptr;
  Event* made_ = nullptr;
};

}  // namespace gpurec::sdk
