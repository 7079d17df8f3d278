#pragma once

#include <atomic>

#include "record/recorder/guest.h"
#include "record/sources/common/allocations.h"
#include "record/sources/common/name_cache.h"
#include "record/sources/common/per_thread.h"
#include "record/sources/common/pools.h"
#include "record/sources/common/sampler.h"
#include "record/sources/common/ticker.h"
#include "record/sources/opencl/catalog.h"
#include "record/sources/opencl/in_flight.h"

namespace gpurec::opencl {

// What an enqueue asks for.
struct Work {
  Result result;
  bool blocking = false;
  InnerKernels inner;
};

// Records the OpenCL calls of this process.
// Ownership: never destroyed. The child of a fork makes its own.
// Threads: any.
class Tracer {
 public:
  // Null if the process is not being recorded. Start is for a new queue, memory or command, so
  // that a program which only lists devices pays nothing.
  static Tracer* Start() noexcept;
  static Tracer* Current() noexcept;

  // Reports what has ended, and polls the driver no more.
  static void Stop() noexcept;

  recorder::Recorder& recorder() const { return recorder_; }
  Catalog& catalog() { return catalog_; }
  sources::Pools& pools() { return pools_; }
  sources::Allocations& objects() { return objects_; }  // Buffers and images, by handle.
  sources::Allocations& shared_memory() { return shared_memory_; }

  // These may throw std::bad_alloc.
  event::NameId Intern(const char* literal);
  event::Kernel DescribeKernel(const Queue& queue, cl_kernel kernel, cl_uint dimensions,
                               const size_t* global, const size_t* local);

  // Records a call that enqueues a command. `describe(queue)` returns its Work, and `submit(event)`
  // makes the call, exactly once, and returns its status.
  template <class Describe, class Submit>
  cl_int Enqueue(const char* call, cl_command_queue queue, cl_event* event, Describe describe,
                 Submit submit) {
    std::optional<Command> command;
    bool blocking = false;
    recorder::Guarded(recorder_, [&] {
      if (!recorder_.Admits()) return;
      if (const std::optional<Queue> known = catalog_.Find(queue)) {
        Work work = describe(*known);
        blocking = work.blocking;
        command = BeginLaunch(call, *known, std::move(work));
      }
    });
    if (!command) return submit(event);
    const cl_int status = submit(event != nullptr || !command->timed ? event : &command->event);
    EndLaunch(std::move(*command), status, event);
    if (blocking) Harvest();
    return status;
  }

  // Records a call that waits, for `queue` if that is not null.
  template <class Submit>
  cl_int Wait(const char* call, cl_command_queue queue, Submit submit) {
    const bool begun = BeginCall(call, queue);
    const cl_int status = submit();
    if (begun) EndCall(status);
    Harvest();
    return status;
  }

  // Reports all that has been enqueued, and waits for it for no longer than `patience`.
  void Flush(Duration patience) noexcept;

  void Harvest(InFlight::Events events = InFlight::Events::kRelease) noexcept;

 private:
  struct ThreadState {
    sources::NameCache names;
    std::string kernel_name;
  };

  explicit Tracer(recorder::Recorder& recorder);

  std::optional<Command> BeginLaunch(const char* call, const Queue& queue, Work work);
  void EndLaunch(Command command, cl_int status, const cl_event* programs_event) noexcept;
  bool BeginCall(const char* call, cl_command_queue queue) noexcept;
  Time EndCall(cl_int status, event::Outcome on_success = event::Outcome::kOk) noexcept;

  recorder::Recorder& recorder_;
  Catalog catalog_;
  InFlight in_flight_;
  sources::Pools pools_{recorder_};
  sources::Allocations objects_{recorder_};
  sources::Allocations shared_memory_{recorder_};
  sources::Sampler sampler_{&recorder_.settings().budget_ppm, Clock::ReadTicks()};
  sources::PerThread<ThreadState> threads_;
  std::atomic<uint64_t> launches_ = 0;
  sources::Ticker ticker_;  // Last, since its thread uses the rest.
};

}  // namespace gpurec::opencl
