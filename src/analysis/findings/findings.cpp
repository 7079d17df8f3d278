#include "analysis/findings/findings.h"

#include <algorithm>

#include "analysis/findings/zones/places.h"
#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

// A replay that is further than this from the run predicts nothing.
constexpr double kMostDrift = 0.02;
constexpr double kMostUntimed = 0.05;

constexpr uint64_t kWaits = WhatIf::Of(Charge::kSync) | WhatIf::Of(Charge::kCopyCall);

void KeepIfCostly(Finding finding, const DeviceSummary& device, std::vector<Finding>& findings) {
  constexpr Duration kLeastCost = std::chrono::milliseconds(1);
  const Duration length = device.steady.Length();
  if (finding.id.empty() || length == Duration::zero()) return;

  if (finding.least_share > 0 && finding.cost < kLeastCost) return;
  finding.share = std::min(1.0, std::chrono::duration<double>(finding.cost) / length);
  if (finding.gain && device.steps.steady_count > 0) {
    finding.saving = *finding.gain / static_cast<int64_t>(device.steps.steady_count);
  }
  if (finding.share >= finding.least_share) findings.push_back(std::move(finding));
}

// The host's work holds up the GPU because a wait has taken its lead away. If ending the wait wins
// nearly as much as if that work were gone, it is the one to mend. A stall with a known cause is
// not work that the program needs, so the same holds for it the other way round.
void OrderAroundTheWait(std::vector<Finding>& findings) {
  constexpr double kNearlyAsMuch = 0.8;
  auto wait = std::ranges::find(findings, "sync", &Finding::id);
  if (wait == findings.end() || !wait->gain) return;
  const auto first = std::find_if(findings.begin(), wait, [&](const Finding& other) {
    return (other.id == "step_gap" || other.id == "host_work" || other.id == "launch_bound") &&
           wait->gain >= Scaled(other.weight(), kNearlyAsMuch);
  });
  std::rotate(first, wait, wait + 1);
  wait = first;
  const auto stall = std::find_if(wait, findings.end(), [&](const Finding& other) {
    return other.charge && HasAKnownCause(*other.charge) &&
           other.gain >= Scaled(wait->weight(), kNearlyAsMuch);
  });
  if (stall != findings.end()) std::rotate(wait, stall, stall + 1);
}

// A zone is no slower for having been open while the GPU waited for the host.
void DropIfTheHostsFault(std::vector<Finding>& findings) {
  const auto slow = std::ranges::find(findings, "slow_zone", &Finding::id);
  if (slow == findings.end()) return;
  const auto explains = [&](const Finding& other) {
    const bool is_a_wait = other.id == "open_zone" ||
                           (other.id != "outlier_steps" && other.charge && IsIdle(*other.charge));
    const bool is_its_worst = slow->start < other.end && other.start < slow->end &&
                              2 * (other.end - other.start) >= slow->end - slow->start;
    return is_a_wait && (is_its_worst || slow->charge == Charge::kHeldOpen) &&
           2 * other.cost >= slow->cost;
  };
  if (std::ranges::any_of(findings, explains)) findings.erase(slow);
}

// Time that another finding accounts for is not told twice: idle time that only the other's remedy
// wins back, and slow steps that are its worst case.
void DropEchoes(std::vector<Finding>& findings) {
  Duration most{};
  for (const Finding& each : findings) most = std::max(most, each.gain.value_or(Duration()));
  std::erase_if(findings, [&](const Finding& each) {
    return each.weight() < each.cost / 4 && most >= each.cost / 2;
  });
  DropIfTheHostsFault(findings);
  const auto slow = std::ranges::find(findings, "outlier_steps", &Finding::id);
  if (slow == findings.end()) return;
  const auto explains = [&](const Finding& other) {
    const bool is_its_worst = slow->start <= other.start && other.end <= slow->end &&
                              2 * (other.end - other.start) >= slow->end - slow->start;
    const bool is_its_cause = other.kind == Finding::Kind::kSteady && other.charge &&
                              other.charge == slow->charge && IsBetweenCalls(*other.charge);
    const bool is_its_zone = (other.id == "slow_zone" || other.id == "open_zone") &&
                             slow->start <= other.start && other.start < slow->end;
    return &other != &*slow && (is_its_worst || is_its_cause || is_its_zone) &&
           2 * other.cost >= slow->cost;
  };
  if (std::ranges::any_of(findings, explains)) findings.erase(slow);
}

}  // namespace

std::vector<WhatIf> Mendings() {
  std::vector<WhatIf> changes(kChecksOfADevice.size());
  std::ranges::transform(kChecksOfADevice, changes.begin(),
                         [](const auto make) { return make().mend; });
  return changes;
}

std::optional<WhatIf> MendingOf(std::string_view id) {
  for (const auto make : kChecksOfADevice) {
    const Check check = make();
    if (!id.empty() && std::ranges::count(check.ids, id) > 0) return check.mend;
  }
  return std::nullopt;
}

std::vector<std::string> MendableIds() {
  std::vector<std::string> ids;
  for (const auto make : kChecksOfADevice) {
    const Check check = make();
    for (const std::string_view id : check.ids) {
      if (!id.empty() && !check.mend.empty()) ids.emplace_back(id);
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
    return "a replay with no change differs from the real run by over 2%";
  }
  return {};
}

Gain GainOf(const DeviceSummary& device, size_t change, Duration compute) {
  const TimeSpent& steady = device.steady;
  const Duration saved = steady.replayed.saved.at(change);
  const Duration length = steady.Length();
  if (!device.power || steady.times.compute == Duration::zero() || saved >= length) return {saved};
  const auto share = [](Duration part, Duration whole) {
    return std::min(std::chrono::duration<double>(part) / whole, 1.0);
  };
  const double slowdown =
      device.power->Slowdown(share(compute, length - saved) / share(steady.times.compute, length));
  return {saved - Scaled(compute, slowdown - 1), slowdown};
}

std::vector<Finding> Examine(const DeviceSummary& device) {
  std::vector<Finding> findings;
  const bool replays = WhyNoReplay(device).empty();
  for (size_t index = 0; const auto make : kChecksOfADevice) {
    const Check check = make();
    Finding finding = check.find(device);
    NameTheZone(device, finding);
    const Gain gain = GainOf(device, index++, device.steady.times.compute);
    if (replays && !check.mend.empty() && finding.kind != Finding::Kind::kWarmUp)
      finding.gain = std::max(gain.time, Duration());
    // A wait itself is short. What it costs is the host's lead, which only the replay shows.
    if ((check.mend.drops & kWaits) != 0) finding.cost = std::max(finding.cost, finding.weight());
    // A faster kernel is worth nothing where the GPU then waits for the host.
    if (check.mend.trims != 0 && finding.gain)
      finding.gain = finding.cost = std::min(finding.cost, *finding.gain);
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
      // What a rank wins while another holds it up, it only waits longer for.
      if (ranks != nullptr && ranks->straggler && ranks->straggler->device != &device)
        finding.saving.reset();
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
  OrderAroundTheWait(worst);
  return worst;
}

}  // namespace gpurec::analysis
