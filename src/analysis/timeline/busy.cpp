#include "analysis/timeline/busy.h"

#include "base/text.h"
#include "trace/event/communication.h"

namespace gpurec::analysis {

WorkClass ClassOfKernel(std::string_view name, std::span<const std::string> comm_patterns) {
  if (name.starts_with("MEMORY_COPY_") || name.starts_with("__amd_rocclr_copyBuffer")) {
    return WorkClass::kCopy;
  }
  const auto in_name = [&](std::string_view word) { return ContainsInAnyCase(name, word); };
  const bool comm = event::Communicates(name) || std::ranges::any_of(comm_patterns, in_name);
  return comm ? WorkClass::kComm : WorkClass::kCompute;
}

std::string_view ToString(WorkClass work_class) {
  if (work_class == WorkClass::kCompute) return "compute";
  return work_class == WorkClass::kComm ? "comm" : "copy";
}

BusyTimes& BusyTimes::operator+=(const BusyTimes& other) {
  Accumulate(busy, other.busy);
  Accumulate(compute, other.compute);
  Accumulate(comm, other.comm);
  Accumulate(compute_or_comm, other.compute_or_comm);
  return *this;
}

}  // namespace gpurec::analysis
