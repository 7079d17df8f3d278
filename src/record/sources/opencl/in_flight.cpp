#include "record/sources/opencl/in_flight.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "record/recorder/guest.h"

namespace gpurec::opencl {
namespace {

using sources::DeviceNs;
using sources::OpOf;

constexpr auto kLongestWait = std::chrono::milliseconds(20);
constexpr auto kErrorPeriod = std::chrono::seconds(1);

std::optional<DeviceNs> ReadTime(cl_event event, cl_profiling_info which) {
  const auto ns = Ask<cl_ulong>(next.clGetEventProfilingInfo, event, which);
  if (!ns || *ns == 0) return std::nullopt;
  return DeviceNs{*ns};
}

}  // namespace

void InFlight::Add(Command command) {
  std::list<Command> one;
  one.push_back(std::move(command));
  const std::scoped_lock lock(mutex_);
  ++count_;
  added_.splice(added_.end(), one);
}

void InFlight::Harvest(Events events) {
  if (!TakeTurn()) return;
  std::list<Command> ended;
  recorder::Guarded(recorder_, [&] {
    std::list<Command> added;
    {
      const std::scoped_lock lock(mutex_);
      added.swap(added_);
    }
    while (!added.empty()) {
      std::list<Command>& queue = queues_[OpOf(added.front().result).stream];
      queue.splice(queue.end(), added, added.begin());
    }
    for (auto& [stream, commands] : queues_) HarvestQueue(commands, ended);
    std::erase_if(queues_, [](const auto& queue) { return queue.second.empty(); });
  });
  count_ -= ended.size();
  harvesting_.store(false, std::memory_order_release);

  // Only now: a release can run the program's destructor callbacks, which may call OpenCL.
  if (events == Events::kLeak) return;
  for (const Command& command : ended) next.clReleaseEvent(command.event);
}

bool InFlight::TakeTurn() {
  if (!harvesting_.exchange(true, std::memory_order_acquire)) return true;
  const Time deadline = recorder_.clock().Now() + kLongestWait;
  while (harvesting_.exchange(true, std::memory_order_acquire)) {
    if (recorder_.clock().Now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

void InFlight::HarvestQueue(std::list<Command>& commands, std::list<Command>& ended) {
  for (auto at = commands.begin(); at != commands.end();) {
    const auto command = at++;
    const cl_int status =
        Ask<cl_int>(next.clGetEventInfo, command->event, CL_EVENT_COMMAND_EXECUTION_STATUS)
            .value_or(CL_INVALID_EVENT);
    if (status <= CL_COMPLETE) {
      Report(*command, status);
      ended.splice(ended.end(), commands, command);
    } else if (command->ordering == event::Ordering::kInOrder) {
      break;
    }
  }
}

void InFlight::Report(Command& command, cl_int status) {
  event::Op& op = OpOf(command.result);
  op.state = event::OpState::kUntimed;
  if (command.inner) {
    for (event::Kernel kernel : *command.inner) {
      kernel.launch = op.launch;
      kernel.device = op.device;
      kernel.stream = op.stream;
      kernel.state = op.state;
      recorder_.Report(kernel);
    }
  }
  if (status == CL_COMPLETE) TakeTimes(command, op);
  sources::Report(recorder_, command.result);
}

void InFlight::TakeTimes(const Command& command, event::Op& op) {
  const auto queued = ReadTime(command.event, CL_PROFILING_COMMAND_QUEUED);
  const auto start = ReadTime(command.event, CL_PROFILING_COMMAND_START);
  const auto end = ReadTime(command.event, CL_PROFILING_COMMAND_END);
  if (!queued || !start || !end || *end < *start) return;

  // A command is queued during its call, and cannot start before that.
  DeviceFit& fit = fits_[op.device];
  fit.clock.Observe(std::min(*queued, *start), command.call_start, command.call_end);
  op.start = fit.clock.ToHost(*start);
  op.end = fit.clock.ToHost(*end);
  op.state = event::OpState::kDone;

  fit.worst_error = std::max(fit.worst_error, fit.clock.Error(*end));
  if (op.end - fit.reported < kErrorPeriod) return;
  recorder_.Report(event::ClockError{
      .time = op.end,
      .error_ns = static_cast<uint64_t>(std::exchange(fit.worst_error, {}).count()),
      .device = op.device});
  fit.reported = op.end;
}

}  // namespace gpurec::opencl
