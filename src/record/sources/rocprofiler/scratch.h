#pragma once

#include <hsa_api_trace.h>

#include <array>
#include <deque>
#include <map>
#include <mutex>

#include "record/sources/rocprofiler/places.h"

namespace gpurec::rocprofiler {

// Records scratch from ROCr's own events, which have the sizes and slots that rocprofiler-sdk's
// records lack. Those events name only a queue, so an allocation waits for the record of the kernel
// that it held up. Each gets exactly one free or reclaim, with its size.
// Ownership: borrows both arguments. There is one, and it must never be destroyed.
// Threads: any, under a lock. May throw std::bad_alloc.
class Scratch {
 public:
  Scratch(recorder::Recorder& recorder, Places& places) : recorder_(recorder), places_(places) {}

  // Whenever ROCr starts.
  void Listen(HsaApiTable& root);

  // For each kernel that has a stack.
  void BeforeResult(rocprofiler_queue_id_t queue, Time launched, const event::Kernel& kernel);

  // Records what began before `time`, with no kernel.
  void GiveUpUntil(Time time);

 private:
  struct Queue {
    std::deque<event::Scratch> waiting;
    std::array<event::Scratch, 2> blocks;      // The main one and the alternate, as allocated.
    std::array<std::optional<Time>, 3> began;  // For each ScratchOp that is under way.
    event::DeviceId device{};
    event::StreamId stream{};  // That of its latest allocation.
  };

  template <auto kEntry, auto kGiven, event::ScratchOp kOp, bool kIsEnd>
  void Hook(ToolsApiTable& table);

  void OnEvent(uint64_t queue_id, event::Scratch seen, bool is_end);
  static void Release(Queue& queue, event::Scratch& block, event::Scratch how);
  void ReportFirst(Queue& queue);

  recorder::Recorder& recorder_;
  Places& places_;
  std::mutex mutex_;
  std::map<uint64_t, Queue> queues_;
};

}  // namespace gpurec::rocprofiler
