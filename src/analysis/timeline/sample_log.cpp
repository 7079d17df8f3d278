#include "analysis/timeline/sample_log.h"

#include "analysis/timeline/calls.h"
#include "read/model/origins/signs.h"

namespace gpurec::analysis {
namespace {

using event::HostState;

constexpr size_t kMostSamples = size_t{1} << 20;

// One that was taken after a stall may reach back into it, if the sampler was held up too.
constexpr size_t kSearchedAfter = 64;

// Another thread's doing comes before what this one was trying to do, and that before how it fared.
Charge ChargeFor(const model::HostSample& sample) {
  if (sample.state == HostState::kCollecting) return Charge::kCollecting;
  if (sample.state == HostState::kGil) return Charge::kGil;
  if (Shows(sample.stack, model::sign::kCompiles)) return Charge::kCompiling;
  if (Shows(sample.stack, model::sign::kLoadsData)) return Charge::kLoading;
  switch (sample.state) {
    case HostState::kStarved:
    case HostState::kThrottled: return Charge::kStarved;
    case HostState::kFile: return Charge::kFile;
    case HostState::kSocket: return Charge::kNetwork;
    case HostState::kSleeping:
    case HostState::kLock:
    case HostState::kProcess:
    case HostState::kBlocked: return Charge::kWaiting;
    default: return Charge::kHostGap;
  }
}

// The function round a comprehension says more than "<genexpr>" does.
const model::Path* Enclosing(const model::Path* stack) {
  while (
      stack != nullptr && stack->outer != nullptr && stack->site.function != nullptr &&
      HasAny(stack->site.function->text, {"<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>"}) &&
      stack->outer->site.file == stack->site.file) {
    stack = stack->outer;
  }
  return stack;
}

}  // namespace

BucketKey KeyFor(const model::HostSample& sample) {
  const bool is_held_up = sample.state == HostState::kGil || sample.holder_stack != nullptr;
  return {.stack = Enclosing(is_held_up ? sample.holder_stack : sample.stack),
          .charge = ChargeFor(sample),
          .sampled = sample.state};
}

bool SampleLog::Add(const SampledSpan& span) {
  spans_.push_back(span);
  if (spans_.size() <= kMostSamples) return true;
  spans_.pop_front();
  return false;
}

void SampleLog::Merge(const SampleLog& other, uint32_t process) {
  for (const SampledSpan& span : other.spans_) {
    if (span.process == process) Add(span);
  }
}

void SampleLog::Sort() {
  if (!std::ranges::is_sorted(spans_, {}, &SampledSpan::end)) {
    std::ranges::stable_sort(spans_, {}, &SampledSpan::end);
  }
}

const std::vector<SampledSpan>& SampleLog::Between(Time start, Time end, const Work& next) {
  found_.clear();
  Time reach = start;
  size_t after = 0;
  for (auto span = std::ranges::upper_bound(spans_, start, {}, &SampledSpan::end);
       span != spans_.end() && (span->end <= end || ++after <= kSearchedAfter); ++span) {
    const bool is_its =
        span->process == next.process && (span->thread == next.thread || span->thread == 0);
    if (!is_its || span->start >= end || start >= end) continue;
    SampledSpan& found = found_.emplace_back(*span);
    found.start = std::max(span->start, start);
    found.end = start = std::min(span->end, end);
    reach = span->end + (2 * (span->end - span->start));
  }
  // The stall ended before the next look, and most likely went on as it was until then.
  if (!found_.empty() && reach + std::chrono::milliseconds(2) >= end) found_.back().end = end;
  return found_;
}

void SampleLog::Trim(Time time, size_t keep) {
  while (spans_.size() > keep && spans_.front().end <= time) spans_.pop_front();
}

}  // namespace gpurec::analysis
