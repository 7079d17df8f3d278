// The ProcessRecorder's events that a process has in one order, whichever threads make them.

#include "recorder/process_recorder.h"

namespace gpurec::recorder {

using event::LossKind;

Recorder::MemoryLock ProcessRecorder::LockMemory() noexcept {
  Thread();  // A forked child has no ring before this.
  return MemoryLock(mutex_);
}

event::AllocationId ProcessRecorder::Allocate(const MemoryLock& /*held*/, event::PoolId pool,
                                              uint64_t address, uint64_t bytes,
                                              event::Origin origin) noexcept {
  // The SDK numbers its own allocations from 1.
  constexpr uint64_t kFirstId = uint64_t{1} << 39;
  event::Alloc alloc{
      .time = clock_.Now(), .address = address, .bytes = bytes, .pool = pool, .origin = origin};
  alloc.id = event::AllocationId{kFirstId + allocations_++};
  return AppendOrLose(alloc, LossKind::kMemoryRingFull) ? alloc.id : event::AllocationId::kNone;
}

void ProcessRecorder::Free(const MemoryLock& /*held*/, event::AllocationId id) noexcept {
  if (id == event::AllocationId::kNone) return;
  AppendOrLose(event::Free{.time = clock_.Now(), .id = id}, LossKind::kMemoryRingFull);
}

void ProcessRecorder::FailToAllocate(event::PoolId pool, uint64_t bytes) noexcept {
  event::AllocFailure failure{.bytes = bytes, .pool = pool, .origin = Here()};
  const std::scoped_lock lock(mutex_);
  failure.time = clock_.Now();
  AppendOrLose(failure, LossKind::kMemoryRingFull);
}

bool ProcessRecorder::BeginRange(const event::RangeBegin& begin) {
  constexpr size_t kMaxOpenRanges = size_t{1} << 16;
  const std::scoped_lock lock(mutex_);
  if (ranges_.size() == kMaxOpenRanges) {
    LoseLocked(LossKind::kZoneDepth, 1);
    return false;
  }
  ranges_[begin.id] = begin.site;
  if (capture_) capture_->Enter(begin.site);
  return AppendOrLose(begin, LossKind::kZoneRingFull);
}

void ProcessRecorder::EndRange(event::ZoneId id) noexcept {
  const event::RangeEnd end{.time = clock_.Now(), .id = id};
  const std::scoped_lock lock(mutex_);
  const auto found = ranges_.find(id);
  if (found == ranges_.end()) {
    LoseLocked(LossKind::kUnbalancedRange, 1);
    return;
  }
  if (capture_) capture_->Leave(found->second);
  ranges_.erase(found);
  AppendOrLose(end, LossKind::kZoneRingFull);
}

bool ProcessRecorder::IsOpen(event::ZoneId range) noexcept {
  const std::scoped_lock lock(mutex_);
  return ranges_.contains(range);
}

void ProcessRecorder::NoteGap(bool over) noexcept {
  if (Thread() == nullptr) return;
  const std::scoped_lock lock(mutex_);
  if (admitting_.exchange(over) == over) return;
  const Time now = clock_.Now();
  if (!over) gap_start_ = now;
  AppendOrLose(
      event::Gap{.start = gap_start_, .end = over ? now : Time(), .kind = event::GapKind::kPaused},
      LossKind::kCallRingFull);
}

}  // namespace gpurec::recorder
