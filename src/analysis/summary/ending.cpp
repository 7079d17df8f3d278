#include "analysis/summary/ending.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/wording.h"
#include "analysis/postmortem/postmortem.h"
#include "base/process.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

DeviceSummary& DeviceOf(std::span<DeviceSummary> devices, const model::Process* process) {
  const auto found = std::ranges::find(devices, process, &DeviceSummary::process);
  return found != devices.end() ? *found : devices.front();
}

std::string OriginWords(const model::Origin& origin) {
  return DescribeOrigin(
      {.stack = origin.stack, .zones = origin.zones, .inherited = origin.inherited});
}

std::string ThePostmortem(const model::Process& process, std::string_view tells) {
  return fmt::format("gpurec postmortem {} {}", ShellWord(process.run->path), tells);
}

}  // namespace

void EndingWatch::Add(const model::Call& call) {
  if (!fault_ || call.start < fault_->start) fault_ = call;
}

void EndingWatch::Add(const model::AllocFailure& failure) {
  if (!failure_ || failure.time >= failure_->time) failure_ = failure;
}

void EndingWatch::Conclude(std::span<DeviceSummary> devices) const {
  if (devices.empty()) return;
  if (fault_) {
    const std::string place = OriginWords(fault_->origin);
    DeviceOf(devices, fault_->process)
        .findings.push_back(
            {.id = "gpu_fault",
             .kind = Finding::Kind::kEnding,
             .text = fmt::format("GPU fault (error {}), reported after the fact by {}{}{}",
                                 fault_->status, Short(fault_->name), place.empty() ? "" : " at ",
                                 place),
             .remedy =
                 ThePostmortem(*fault_->process, "says what ran, and what was queued behind it"),
             .start = fault_->start,
             .end = fault_->end.value_or(fault_->start)});
  }
  if (!failure_) return;
  const model::Process& process = *failure_->pool->process;
  DeviceSummary& device = DeviceOf(devices, &process);
  const bool ended_well =
      process.ending && process.ending->kind == event::Ending::kExit && process.ending->code == 0;
  if (ended_well || device.start + device.span > failure_->time + OutOfMemory::kSurvival) return;
  device.findings.push_back(
      {.id = "out_of_memory",
       .kind = Finding::Kind::kEnding,
       .text = fmt::format("out of memory: {} could not give {}", Short(failure_->pool->name),
                           FormatBytes(failure_->bytes)),
       .origin = OriginWords(failure_->origin),
       .remedy = ThePostmortem(process, "says who held the memory"),
       .start = failure_->time,
       .end = failure_->time});
}

}  // namespace gpurec::analysis
