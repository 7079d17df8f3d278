#include "analysis/postmortem/blame.h"

#include <algorithm>

#include "analysis/order.h"
#include "analysis/timeline/calls.h"

namespace gpurec::analysis {

void Complaints::Add(const model::DeviceEvent& event) {
  const auto alike = std::ranges::find_if(all_, [&](const Complaint& each) {
    return each.last.device == event.device && each.last.kind == event.kind &&
           (event.kind != event::Ailment::kXid || each.last.value == event.value);
  });
  if (alike != all_.end()) {
    *alike = {event, alike->count + 1};
  } else if (all_.size() < kMost) {
    all_.push_back({event, 1});
  }
}

std::vector<Complaint> Complaints::Sorted() const {
  std::vector<Complaint> sorted = all_;
  SortLargestFirst(sorted, [](const Complaint& each) { return CulpritOf(each.last); });
  return sorted;
}

event::Culprit CulpritOfFault(const model::Call& reported_by) {
  // Uncorrectable errors of memory and of NVLink.
  constexpr auto kOfTheGpu = std::to_array({214, 220});
  // A bad address, a failed assertion, an overrun stack, a bad instruction, a misaligned address,
  // one of the wrong space, and a wild jump.
  constexpr auto kOfTheProgram = std::to_array({700, 710, 714, 715, 716, 717, 718});
  if (reported_by.name == nullptr || !IsOfCudaOrHip(reported_by.name->text))
    return event::Culprit::kUnknown;
  if (std::ranges::count(kOfTheGpu, reported_by.status) > 0) return event::Culprit::kGpu;
  return std::ranges::count(kOfTheProgram, reported_by.status) > 0 ? event::Culprit::kProgram
                                                                   : event::Culprit::kUnknown;
}

}  // namespace gpurec::analysis
