#pragma once

#include <array>
#include <thread>

#include "stand_ins/hsa/runtime.h"

namespace stand_in {

// The scratch of one queue, and its events.
// Threads: the one that calls handlers, but for Lacks and ForgetUsedOnce.
class Scratch {
 public:
  static constexpr uint32_t kAlternateBelow = 1024;  // Bytes for each work-item, as are the next.
  static constexpr uint32_t kUseOnceFrom = 16'384;
  static constexpr uint32_t kFailsFrom = 100'000;
  static constexpr size_t kSlots = 32;
  static constexpr size_t kLanes = 64;

  explicit Scratch(const hsa_queue_t* queue) : queue_(queue) {}

  bool Lacks(uint32_t bytes) const { return bytes > held_[kMain] && bytes > held_[kAlternate]; }

  // `restart` lets the kernel run, which happens well before the end is told.
  void Allocate(uint32_t bytes, uint64_t dispatch, const std::function<void()>& restart) {
    const size_t block = bytes < kAlternateBelow ? kAlternate : kMain;
    const Flags flags = bytes >= kUseOnceFrom ? kUseOnce : FlagsOf(block);
    Tell(&ToolsApiTable::hsa_amd_tool_scratch_event_alloc_start_fn,
         hsa_amd_event_scratch_alloc_start_t{HSA_AMD_TOOL_EVENT_SCRATCH_ALLOC_START, queue_, kNone,
                                             dispatch});
    Drop(block);
    if (bytes < kFailsFrom) held_[block] = bytes;
    if (flags == kNone) Reclaim(kAlternate);
    restart();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    Tell(&ToolsApiTable::hsa_amd_tool_scratch_event_alloc_end_fn,
         hsa_amd_event_scratch_alloc_end_t{HSA_AMD_TOOL_EVENT_SCRATCH_ALLOC_END, queue_, flags,
                                           dispatch, bytes * kLanes * kSlots, kSlots});
  }

  void ForgetUsedOnce() { held_[kMain] = 0; }
  void TellUsedOnceFreed() const { TellFree(kUseOnce); }

  void ReclaimAll() {
    for (const size_t block : {kMain, kAlternate}) Reclaim(block);
  }

  void DropAll() {
    for (const size_t block : {kMain, kAlternate}) Drop(block);
  }

  // An unknown queue, an end with no start, and an unknown kind.
  void TellStrays() const {
    constexpr auto kEntry = &ToolsApiTable::hsa_amd_tool_scratch_event_free_end_fn;
    using End = hsa_amd_event_scratch_free_end_t;
    Tell(kEntry, End{HSA_AMD_TOOL_EVENT_SCRATCH_FREE_END, queue_ + 1, kNone});
    Tell(kEntry, End{HSA_AMD_TOOL_EVENT_SCRATCH_FREE_END, queue_, kNone});
    Tell(kEntry, hsa_amd_tool_event_none_t{HSA_AMD_TOOL_EVENT_MAX});
  }

 private:
  using Flags = hsa_amd_event_scratch_alloc_flag_t;
  static constexpr Flags kNone = HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_NONE;
  static constexpr Flags kUseOnce = HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_USE_ONCE;
  static constexpr size_t kMain = 0;
  static constexpr size_t kAlternate = 1;

  static Flags FlagsOf(size_t block) {
    return block == kAlternate ? HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_ALT : kNone;
  }

  template <class Event>
  static void Tell(hsa_amd_tool_event ToolsApiTable::* entry, Event event) {
    if (Tools() == nullptr || Tools()->*entry == nullptr) return;
    (Tools()->*entry)({.none = reinterpret_cast<const hsa_amd_tool_event_none_t*>(&event)});
    explicit_bzero(&event, sizeof(event));
  }

  void TellFree(Flags flags) const {
    Tell(&ToolsApiTable::hsa_amd_tool_scratch_event_free_start_fn,
         hsa_amd_event_scratch_free_start_t{HSA_AMD_TOOL_EVENT_SCRATCH_FREE_START, queue_, flags});
    Tell(&ToolsApiTable::hsa_amd_tool_scratch_event_free_end_fn,
         hsa_amd_event_scratch_free_end_t{HSA_AMD_TOOL_EVENT_SCRATCH_FREE_END, queue_, flags});
  }

  void Drop(size_t block) {
    if (held_[block].exchange(0) != 0 && Mode("later")) TellFree(FlagsOf(block));
  }

  void Reclaim(size_t block) {
    if (held_[block] == 0) return;
    Tell(&ToolsApiTable::hsa_amd_tool_scratch_event_async_reclaim_start_fn,
         hsa_amd_event_scratch_async_reclaim_start_t{HSA_AMD_TOOL_EVENT_SCRATCH_ASYNC_RECLAIM_START,
                                                     queue_, FlagsOf(block)});
    Drop(block);
    Tell(&ToolsApiTable::hsa_amd_tool_scratch_event_async_reclaim_end_fn,
         hsa_amd_event_scratch_async_reclaim_end_t{HSA_AMD_TOOL_EVENT_SCRATCH_ASYNC_RECLAIM_END,
                                                   queue_, FlagsOf(block)});
  }

  const hsa_queue_t* queue_;
  std::array<std::atomic<uint32_t>, 2> held_{};
};

}  // namespace stand_in
