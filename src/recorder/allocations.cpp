#include "recorder/allocations.h"

namespace gpurec::recorder {

void Allocations::Add(event::PoolId pool, uint64_t address, uint64_t bytes, const void* owner) {
  std::unique_lock lock(mutex_);
  if (const auto earlier = live_.extract(address)) [[unlikely]] {
    recorder_.Free(earlier.mapped().id);
    recorder_.LoseUnpaired(event::LossKind::kReusedAddress);
  }
  lock.unlock();  // Finding the stack may take the loader's lock.
  const event::AllocationId id = recorder_.Allocate(pool, address, bytes);
  lock.lock();
  live_[address] = {.id = id, .owner = owner};
}

bool Allocations::Retain(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(address);
  if (found != live_.end()) ++found->second.references;
  return found != live_.end();
}

void Allocations::Release(uint64_t address) {
  if (!ReleaseIfKnown(address)) recorder_.LoseUnpaired(event::LossKind::kUnknownFree);
}

bool Allocations::ReleaseIfKnown(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(address);
  if (found == live_.end()) return false;
  if (--found->second.references == 0) {
    recorder_.Free(found->second.id);
    live_.erase(found);
  }
  return true;
}

void Allocations::FreeAllOf(const void* owner) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(live_, [&](const auto& entry) {
    if (entry.second.owner == owner) recorder_.Free(entry.second.id);
    return entry.second.owner == owner;
  });
}

}  // namespace gpurec::recorder
