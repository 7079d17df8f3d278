#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "record/sources/common/device_clock.h"
#include "record/sources/common/result.h"
#include "record/sources/opencl/dispatch.h"

namespace gpurec::opencl {

using sources::Result;

// The kernels of a command buffer. OpenCL gives no times for them.
using InnerKernels = std::shared_ptr<const std::vector<event::Kernel>>;

struct Command {
  cl_event event = nullptr;  // One reference to it is ours.
  Time call_start;
  Time call_end;
  event::Ordering ordering{};
  Result result;  // All but its times and state.
  InnerKernels inner;
  bool timed = true;
};

// Commands that have been enqueued and not yet reported. They are polled, not called back: then
// everything that a clFinish waited for is in the ring before the program goes on.
// Ownership: borrows `recorder`.
// Threads: any. May throw std::bad_alloc.
class InFlight {
 public:
  // At exit the driver may be half gone, so releasing the last hold on a context is not safe.
  enum class Events : uint8_t { kRelease, kLeak };

  explicit InFlight(recorder::Recorder& recorder) : recorder_(recorder) {}

  void Add(Command command);
  bool empty() const { return count_ == 0; }

  // Reports the commands that have ended. If another thread is at it, waits only a moment.
  void Harvest(Events events = Events::kRelease);

 private:
  struct DeviceFit {
    sources::DeviceClock clock;
    Duration worst_error{};
    Time reported;
  };

  bool TakeTurn();
  void HarvestQueue(std::list<Command>& commands, std::list<Command>& ended);
  void Report(Command& command, cl_int status);
  void TakeTimes(const Command& command, event::Op& op);

  recorder::Recorder& recorder_;
  std::atomic<size_t> count_ = 0;
  std::mutex mutex_;
  std::list<Command> added_;

  // The rest belongs to the thread that has set `harvesting_`.
  std::atomic<bool> harvesting_ = false;
  std::map<event::StreamId, std::list<Command>> queues_;
  std::map<event::DeviceId, DeviceFit> fits_;
};

}  // namespace gpurec::opencl
