#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/steps/steps.h"
#include "read/model/catalog.h"

// The requests that zones say they work for, and the steps that held them.
namespace gpurec::analysis {

// One zone's work for a request.
struct RequestSpan {
  std::string id;
  Time start;
  Time end;  // Time::max() if the zone is still open.
};

// When the host was at work on a step.
struct HostStep {
  static HostStep Of(const Step& step, StepSource source) {
    return {step.host_start, step.host_end, source == StepSource::kSequence};
  }

  bool Holds(const RequestSpan& span) const;

  Time start;
  Time end;
  bool begins_early = false;  // With the last launch of the step before, and so with its wait.
};

// Keeps the requests of the zones that are open at some time from `from` to `to`.
class RequestLog final : public model::Consumer {
 public:
  explicit RequestLog(Time from = Time::min(), Time to = Time::max()) : from_(from), to_(to) {}

  void OnRows(model::Batch batch) override;

  std::vector<RequestSpan>& spans() { return spans_; }

 private:
  Time from_;
  Time to_;
  std::vector<RequestSpan> spans_;
};

// Sorted, and each once. These two point into `spans`.
std::vector<std::string_view> RequestsIn(const HostStep& step, std::span<const RequestSpan> spans);

// The same, for each step in the list.
std::vector<std::vector<std::string_view>> RequestsByStep(const Steps& steps,
                                                          std::span<const RequestSpan> spans);

// All the zones of one id.
struct RequestTotal {
  std::string name;
  Time start = Time::max();
  Time end = Time::min();
  uint64_t zones = 0;
  uint64_t steps = 0;
  const Step* slowest = nullptr;  // Of those.
};

// Those that met the slowest steps come first. It points into `steps`.
std::vector<RequestTotal> ByRequest(const Steps& steps, std::span<const RequestSpan> spans);

// "a, b, c and 5 more"
std::string ListRequests(std::span<const std::string_view> ids, size_t most);

}  // namespace gpurec::analysis
