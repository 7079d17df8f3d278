#pragma once

#include <gpurec/gpurec.h>

#include <array>
#include <atomic>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <span>

#include "trace/event/values.h"

namespace gpurec::sdk {

struct Event {
  void* native = nullptr;

  // Advances before anything may overwrite the event's time. A time is good only if this has not
  // changed since the event was armed for it.
  std::atomic<uint32_t> version = 0;

  std::atomic<bool> retired = false;  // The rest are the pool's.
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
  void Release(EventPair pair) noexcept { Release({&pair, 1}); }
  void Release(std::span<const EventPair> pairs) noexcept;

  // Fills the start of `pairs` with free events, and returns that part. Past half of the cap it is
  // empty, since another list may then need them.
  std::span<EventPair> AcquireAhead(std::span<EventPair> pairs) noexcept;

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

// Takes free events from a pool many at once, so that few zones take its lock.
// Ownership: borrows `pool`.
// Threads: one at a time.
class EventsAhead {
 public:
  explicit EventsAhead(EventPool& pool) : pool_(pool) {}
  EventsAhead(const EventsAhead&) = delete;
  EventsAhead& operator=(const EventsAhead&) = delete;
  ~EventsAhead() { Empty(); }

  // As the pool's.
  std::optional<event::LossKind> Acquire(EventPair& pair) noexcept;

  // Gives back those that were not used.
  void Empty() noexcept;

 private:
  EventPool& pool_;
  std::array<EventPair, 16> pairs_{};
  std::span<EventPair> left_;
};

}  // namespace gpurec::sdk
