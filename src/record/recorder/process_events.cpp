// The ProcessRecorder's events that a process has in one order, whichever threads make them.

#include "record/recorder/guest.h"
#include "record/recorder/process_recorder.h"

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
  if (id == event::AllocationId::kNone) {  // With no allocation, it would be in no row.
    LoseLocked(LossKind::kFreeRingFull, 1);
    return;
  }
  AppendOrLose(event::Free{.time = clock_.Now(), .id = id}, LossKind::kFreeRingFull);
}

void ProcessRecorder::FailToAllocate(event::PoolId pool, uint64_t bytes) noexcept {
  event::AllocFailure failure{.bytes = bytes, .pool = pool, .origin = Here()};
  const std::scoped_lock lock(mutex_);
  failure.time = clock_.Now();
  AppendOrLose(failure, LossKind::kFailureRingFull);
}

bool ProcessRecorder::BeginRange(const event::RangeBegin& begin) {
  constexpr size_t kMaxOpenRanges = size_t{1} << 16;
  const std::scoped_lock lock(mutex_);
  if (ranges_.size() == kMaxOpenRanges) {
    LoseLocked(LossKind::kRangeLimit, 1);
    return false;
  }
  OpenRange& range = ranges_[begin.id] = {.site = begin.site};
  if (capture_) capture_->Enter(begin.site);
  for (const Slot slot : {kRun, kSession}) {
    Channel* channel = channels_[slot].get();
    if (channel == nullptr) continue;
    if (channel->memory.Open<event::RangeEnd>(begin)) {
      range.channels[slot] = channel->serial;
    } else {
      channel->Lose(LossKind::kZoneRingFull, 1);
    }
  }
  return true;
}

void ProcessRecorder::EndRange(event::ZoneId id) noexcept {
  const event::RangeEnd end{.time = clock_.Now(), .id = id};
  const std::scoped_lock lock(mutex_);
  const auto found = ranges_.find(id);
  if (found == ranges_.end()) {
    LoseLocked(LossKind::kUnbalancedRange, 1);
    return;
  }
  const OpenRange& range = found->second;
  if (capture_) capture_->Leave(range.site);
  for (const Slot slot : {kRun, kSession}) {
    Channel* channel = channels_[slot].get();
    if (channel != nullptr && channel->serial == range.channels[slot]) channel->memory.Close(end);
  }
  ranges_.erase(found);
}

bool ProcessRecorder::IsOpen(event::ZoneId range) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto found = ranges_.find(range);
  return found != ranges_.end() && found->second.channels != OpenRange().channels;
}

bool ProcessRecorder::AddToRange(const event::ZoneRequest& request) noexcept {
  const std::scoped_lock lock(mutex_);
  return AppendOrLose(request, LossKind::kRequestRingFull);
}

void ProcessRecorder::NoteGap(bool over) noexcept {
  if (Thread() == nullptr) return;
  std::unique_lock lock(mutex_);
  if (admitting_.exchange(over) == over) return;
  const Time now = clock_.Now();
  if (!over) gap_start_ = now;
  AppendOrLose(
      event::Gap{.start = gap_start_, .end = over ? now : Time(), .kind = event::GapKind::kPaused},
      LossKind::kGapRingFull);
  lock.unlock();
  Guarded(*this, [&] { sources_.Pause(!over); });
}

}  // namespace gpurec::recorder
