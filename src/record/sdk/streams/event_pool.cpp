#include "record/sdk/streams/event_pool.h"

#include <utility>

namespace gpurec::sdk {

using event::LossKind;

EventPool::~EventPool() {
  while (made_ != nullptr) {
    device_.destroy_event(device_.self, made_->native);
    allocator_.delete_object(std::exchange(made_, made_->next_made));
  }
}

[[gnu::noinline]] std::optional<LossKind> EventPool::Acquire(EventPair& pair) noexcept {
  {
    const std::scoped_lock lock(mutex_);
    pair = {.begin = TakeFree(), .end = TakeFree()};
  }
  for (Event** event : {&pair.begin, &pair.end}) {
    if (*event != nullptr) [[likely]] {
      continue;
    }
    if (const std::optional<LossKind> loss = Make(*event)) {
      Release(std::exchange(pair, {}));
      return loss;
    }
  }
  return std::nullopt;
}

[[gnu::noinline]] void EventPool::Release(std::span<const EventPair> pairs) noexcept {
  const std::scoped_lock lock(mutex_);
  for (const EventPair& pair : pairs) {
    for (Event* event : {pair.end, pair.begin}) {
      if (event != nullptr) event->next_free = std::exchange(free_, event);
    }
  }
}

[[gnu::noinline]] std::span<EventPair> EventPool::AcquireAhead(
    std::span<EventPair> pairs) noexcept {
  if (count_ > cap_ / 2) return {};
  const std::scoped_lock lock(mutex_);
  size_t taken = 0;
  while (taken < pairs.size() && free_ != nullptr) {
    pairs[taken++] = {.begin = TakeFree(), .end = TakeFree()};
  }
  return pairs.first(taken);
}

void EventPool::Retire(Event& event) noexcept {
  const std::scoped_lock lock(mutex_);
  event.retired = true;
  ++event.version;
}

Event* EventPool::TakeFree() noexcept {
  while (free_ != nullptr) {
    Event* event = std::exchange(free_, free_->next_free);
    if (event->retired) continue;
    // Only the pool and the event's holder write this, so it needs no atomic addition.
    event->version.store(event->version.load(std::memory_order_relaxed) + 1,
                         std::memory_order_release);
    return event;
  }
  return nullptr;
}

std::optional<LossKind> EventPool::Make(Event*& event) noexcept {
  const auto fail = [this](LossKind why) {
    --count_;
    return why;
  };
  if (++count_ > cap_) return fail(LossKind::kEventPoolFull);
  void* native = nullptr;
  if (device_.create_event(device_.self, &native) != GPUREC_OK) {
    return fail(LossKind::kDeviceFailed);
  }
  try {
    event = allocator_.new_object<Event>();
  } catch (const std::bad_alloc&) {
    device_.destroy_event(device_.self, native);
    return fail(LossKind::kOutOfMemory);
  }
  event->native = native;
  const std::scoped_lock lock(mutex_);
  event->next_made = std::exchange(made_, event);
  return std::nullopt;
}

std::optional<LossKind> EventsAhead::Acquire(EventPair& pair) noexcept {
  if (left_.empty()) left_ = pool_.AcquireAhead(pairs_);
  const auto serves = [](const Event* event) { return event != nullptr && !event->retired; };
  if (left_.empty() || !serves(left_.front().begin) || !serves(left_.front().end)) [[unlikely]] {
    Empty();
    return pool_.Acquire(pair);
  }
  pair = left_.front();
  left_ = left_.subspan(1);
  return std::nullopt;
}

void EventsAhead::Empty() noexcept {
  if (!left_.empty()) pool_.Release(std::exchange(left_, {}));
}

}  // namespace gpurec::sdk
