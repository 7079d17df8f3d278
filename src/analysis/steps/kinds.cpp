#include "analysis/steps/kinds.h"

#include <algorithm>
#include <set>

namespace gpurec::analysis {
namespace {

// Of a step's kernel time, that must be in kernels which the other lacks, both ways.
constexpr double kLeastDifference = 0.15;
constexpr double kLeastBlocksFactor = 3;

double KernelNs(const Entry& entry) {
  const Charge charge = entry.bucket->charge;
  return charge == Charge::kKernel || charge == Charge::kZone
             ? static_cast<double>(entry.total.count())
             : 0;
}

}  // namespace

double StepKinds::Distance(const Kind& kind, const TimeSpent& step, double all, double blocks) {
  const auto [fewer, more] = std::minmax(blocks, kind.blocks);
  if (fewer > 0 && more > kLeastBlocksFactor * fewer) return 1;
  double foreign = 0;
  for (const Entry& entry : step.entries) {
    if (KernelNs(entry) > 0 && !kind.shares.contains(SlotOf(entry.bucket->name))) {
      foreign += KernelNs(entry) / all;
    }
  }
  if (foreign < kLeastDifference) return foreign;
  std::set<size_t> names;
  for (const Entry& entry : step.entries) {
    if (KernelNs(entry) > 0) names.insert(SlotOf(entry.bucket->name));
  }
  double missing = 0;
  for (const auto& [slot, share] : kind.shares) missing += names.contains(slot) ? 0 : share;
  return std::min(foreign, missing);
}

uint8_t StepKinds::Classify(const TimeSpent& step, double blocks) {
  double all = 0;
  for (const Entry& entry : step.entries) {
    all += KernelNs(entry);
    trains_ |= entry.bucket->phase == Phase::kBackward || entry.bucket->phase == Phase::kOptimizer;
  }
  if (all == 0) return last_.value_or(0);
  std::pair<double, uint8_t> nearest{2, 0};
  if (last_) nearest = {Distance(kinds_[*last_], step, all, blocks), *last_};
  for (uint8_t index = 0; index < kinds_.size() && nearest.first > 0; ++index) {
    nearest = std::min(nearest, {Distance(kinds_[index], step, all, blocks), index});
  }
  if (nearest.first >= kLeastDifference && kinds_.size() < kMostKinds) {
    nearest.second = static_cast<uint8_t>(kinds_.size());
    Kind& fresh = kinds_.emplace_back(Kind{.blocks = blocks});
    for (const Entry& entry : step.entries) {
      if (KernelNs(entry) > 0) fresh.shares[SlotOf(entry.bucket->name)] += KernelNs(entry) / all;
    }
  }
  Kind& kind = kinds_[nearest.second];
  ++kind.steps;
  kind.runs += uint64_t{std::exchange(last_, nearest.second) != nearest.second};
  Accumulate(kind.busy, step.times.busy);
  return nearest.second;
}

std::optional<StepKinds::Requests> StepKinds::AsRequests() const {
  const auto decode = std::ranges::max_element(kinds_, {}, &Kind::steps);
  if (trains_ || decode == kinds_.begin() || decode->runs < 2) return std::nullopt;
  Kind others;
  for (const Kind& kind : kinds_) {
    if (&kind == &*decode) continue;
    others.steps += kind.steps;
    Accumulate(others.busy, kind.busy);
  }
  const auto mean = [](const Kind& kind) { return kind.busy / static_cast<int64_t>(kind.steps); };
  if (others.steps > 2 * decode->runs || decode->steps < 2 * others.steps ||
      mean(others) < mean(*decode)) {
    return std::nullopt;
  }
  return Requests{static_cast<uint8_t>(decode - kinds_.begin()), decode->runs};
}

}  // namespace gpurec::analysis
