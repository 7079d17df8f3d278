#include "analysis/findings/findings.h"

#include <algorithm>

#include "analysis/findings/checks.h"
#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

// A replay that is further than this from the run predicts nothing.
constexpr double kMostDrift = 0.02;
constexpr double kMostUntimed = 0.05;

void KeepIfCostly(Finding finding, const DeviceSummary& device, std::vector<Finding>& findings) {
  constexpr Duration kLeastCost = std::chrono::milliseconds(1);
  const Duration length = device.steady.Length();
  if (finding.id.empty() || length == Duration::zero()) return;
  const Duration most = std::max(finding.cost, finding.weight());
  if (finding.least_share > 0 && most < kLeastCost) return;
  const auto share_of = [&](Duration time) {
    return std::min(1.0, std::chrono::duration<double>(time) / length);
  };
  finding.share = share_of(finding.cost);
  if (finding.gain && device.steps.steady_count > 0) {
    finding.saving = *finding.gain / static_cast<int64_t>(device.steps.steady_count);
  }
  if (share_of(most) >= finding.least_share) findings.push_back(std::move(finding));
}

// Slow steps that another finding accounts for are not told twice.
void DropEchoes(std::vector<Finding>& findings) {
  const auto slow = std::ranges::find(findings, "outlier_steps", &Finding::id);
  if (slow == findings.end()) return;
  const auto explains = [&](const Finding& other) {
    return &other != &*slow && slow->start <= other.start && other.end <= slow->end &&
           2 * (other.end - other.start) >= slow->end - slow->start && 2 * other.cost >= slow->cost;
  };
  if (std::ranges::any_of(findings, explains)) findings.erase(slow);
}

}  // namespace

std::vector<WhatIf> Mendings() {
  std::vector<WhatIf> changes(kChecksOfADevice.size());
  std::ranges::transform(kChecksOfADevice, changes.begin(), &Check::mend);
  return changes;
}

std::optional<WhatIf> MendingOf(std::string_view id) {
  for (const Check* check : kChecksOfADevice) {
    if (!id.empty() && std::ranges::count(check->ids, id) > 0) return check->mend;
  }
  return std::nullopt;
}

std::vector<std::string> MendableIds() {
  std::vector<std::string> ids;
  for (const Check* check : kChecksOfADevice) {
    for (const std::string_view id : check->ids) {
      if (!id.empty() && !check->mend.empty()) ids.emplace_back(id);
    }
  }
  return ids;
}

std::string_view WhyNoReplay(const DeviceSummary& device) {
  const Duration length = device.steady.Length();
  if (device.steady.Sum(Charge::kUntimed).total > Scaled(length, kMostUntimed)) {
    return "too much of the work has no times; record with no pause, and without --overhead";
  }
  if (std::chrono::abs(device.steady.replayed.drift) > Scaled(length, kMostDrift)) {
    return "the replay of the unchanged run is over 2% from the run itself";
  }
  return {};
}

std::vector<Finding> Examine(const DeviceSummary& device) {
  std::vector<Finding> findings;
  const bool replays = WhyNoReplay(device).empty();
  for (size_t index = 0; const Check* check : kChecksOfADevice) {
    Finding finding = check->find(device);
    const Duration saved = std::max(device.steady.replayed.saved.at(index++), Duration());
    if (replays && !check->mend.empty()) finding.gain = saved;
    // A wait itself is short. What it costs is the host's lead, which only the replay shows.
    if (check == &kSynchronizing) finding.cost = std::max(finding.cost, finding.weight());
    KeepIfCostly(std::move(finding), device, findings);
  }
  DropEchoes(findings);
  return findings;
}

std::vector<Finding> Diagnose(std::span<const DeviceSummary> devices, const Ranks* ranks) {
  std::vector<Finding> worst;
  for (const DeviceSummary& device : devices) {
    std::vector<Finding> findings = device.findings;
    for (const auto check : kChecksAmongRanks) {
 if (ranks != nullptr) KeepIfCostly(check(device, *ranks), device, findings);
}
    for (Finding& finding : findings) {
      finding.device = &device;
      const auto same = std::ranges::find(worst, finding.id, &Finding::id);
      if (same == worst.end()) {
        worst.push_back(std::move(finding));
        continue;
      }
      finding.devices = ++same->devices;
      if (finding.weight() > same->weight()) *same = std::move(finding);
    }
  }
  SortLargestFirst(worst, [](const Finding& finding) {
 return std::pair(-static_cast<int>(finding.kind), finding.weight());
});
  return worst;
}

}  // namespace gpurec::analysis
