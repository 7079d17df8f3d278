#include "record/sources/common/stream_pools.h"

namespace gpurec::sources {

event::PoolId StreamPools::Take(void* handle, event::Memory memory, event::DeviceId device) {
  any_ = true;
  const std::scoped_lock lock(mutex_);
  Pool& pool = pools_[handle];
  if (pool.used == event::PoolId::kNone) pool = Define(memory, device);
  Resize(pool, reserved_bytes_(handle).value_or(pool.reserved));
  return pool.used;
}

void StreamPools::Settle() {
  if (!any_.load(std::memory_order_relaxed)) return;
  const std::scoped_lock lock(mutex_);
  for (auto& [handle, pool] : pools_) {
    if (pool.reserved > 0) Resize(pool, reserved_bytes_(handle).value_or(pool.reserved));
  }
}

void StreamPools::Forget(void* handle) {
  const std::scoped_lock lock(mutex_);
  if (const auto gone = pools_.extract(handle)) Resize(gone.mapped(), 0);
}

StreamPools::Pool StreamPools::Define(event::Memory memory, event::DeviceId device) {
  using event::Memory;
  std::string name = api_ + " async";
  if (memory == Memory::kPinned) name += " pinned";
  if (memory == Memory::kManaged) name += " managed";
  if (const int number = ++namesakes_[{memory, device}]; number > 1) {
    name += " " + std::to_string(number);
  }
  const auto add = [&](const std::string& text, event::Level level) {
    return recorder_.AddPool(
        {.name = recorder_.Intern(text), .device = device, .level = level, .memory = memory});
  };
  return {.used = add(name, event::Level::kPool),
          .backing = add(name + " reserve", event::Level::kBacking)};
}

// The driver does not say which blocks it gave back, so the newest are taken to be those.
void StreamPools::Resize(Pool& pool, uint64_t reserved) {
  for (; pool.reserved > reserved; pool.blocks.pop_back()) {
    recorder_.Free(recorder_.LockMemory(), pool.blocks.back().id);
    pool.reserved -= pool.blocks.back().bytes;
  }
  if (const uint64_t more = reserved - pool.reserved; more > 0) {
    const event::Origin origin = recorder_.Here();
    const event::AllocationId id =
        recorder_.Allocate(recorder_.LockMemory(), pool.backing, 0, more, origin);
    pool.blocks.push_back({.id = id, .bytes = more});
    pool.reserved = reserved;
  }
}

}  // namespace gpurec::sources
