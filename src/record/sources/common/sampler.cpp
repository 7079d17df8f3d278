#include "record/sources/common/sampler.h"

#include <algorithm>
#include <cmath>

#include "trace/event/cost.h"

namespace gpurec::sources {
namespace {

// The rest is for what is recorded all the time, and for error in the costs.
constexpr double kShareForTiming = 0.7;

constexpr double kSmoothing = 1.0 / 8;

// Or a wait for data would buy a burst of full timing, and slow the steps that follow it.
constexpr Duration kLongestCounted = std::chrono::milliseconds(100);

}  // namespace

void Sampler::Advance(bool is_replay, Time now, double detail) noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  Choice choice = choice_.load(std::memory_order_relaxed);
  const Duration length = std::clamp(now - start_.exchange(now), Duration(1), kLongestCounted);
  const auto ops = static_cast<double>(ops_.exchange(0));
  if (choice.sample != 0) {
    const double step = std::max(kSmoothing, 1.0 / choice.sample);
    mean_ops_ += step * (ops - mean_ops_);
    mean_ns_ += step * (static_cast<double>(length.count()) - mean_ns_);
  }
  if (left_ == 0) {
    left_ = PlanWeight(is_replay, detail);
    drawn_ = std::uniform_int_distribution<uint32_t>(1, left_)(random_);
    choice.weight = static_cast<uint16_t>(left_);
  }
  ++choice.sample;
  choice.timed = left_-- == drawn_;
  choice_.store(choice, std::memory_order_relaxed);
}

uint32_t Sampler::PlanWeight(bool is_replay, double detail) const {
  const double allowed_ns = kShareForTiming * detail * (*budget_ppm_ / 1e6) * mean_ns_;
  const double timing_ns = mean_ops_ * event::cost::kTimedOp.count();
  if (timing_ns <= allowed_ns) return 1;
  // The replay after a timed one is timed as well, to keep the first from being overwritten.
  const double sample_ns = ((is_replay ? 2 : 1) * timing_ns) + event::cost::kSample.count();
  const double weight = std::ceil(sample_ns / allowed_ns);
  return static_cast<uint32_t>(std::min<double>(weight, kMaxWeight));
}

}  // namespace gpurec::sources
