#include "analysis/findings/findings.h"

#include <algorithm>

#include "analysis/findings/checks.h"
#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

void KeepIfCostly(Finding finding, const DeviceSummary& device, std::vector<Finding>& findings) {
  constexpr Duration kLeastCost = std::chrono::milliseconds(1);
  const Duration length = device.steady.Length();
  if (finding.id.empty() || length == Duration::zero()) return;
  if (finding.least_share > 0 && finding.cost < kLeastCost) return;
  finding.share = std::min(1.0, std::chrono::duration<double>(finding.cost) / length);
  if (finding.share >= finding.least_share) findings.push_back(std::move(finding));
}

}  // namespace

std::vector<Finding> Examine(const DeviceSummary& device) {
  std::vector<Finding> findings;
  for (const auto check : kChecksOfADevice) KeepIfCostly(check(device), device, findings);
  return findings;
}

std::vector<Finding> Diagnose(std::span<const DeviceSummary> devices, const Ranks& ranks) {
  std::vector<Finding> worst;
  for (const DeviceSummary& device : devices) {
    std::vector<Finding> findings = device.findings;
    for (const auto check : kChecksAmongRanks) KeepIfCostly(check(device, ranks), device, findings);
    for (Finding& finding : findings) {
      finding.device = &device;
      const auto same = std::ranges::find(worst, finding.id, &Finding::id);
      if (same == worst.end()) {
        worst.push_back(std::move(finding));
        continue;
      }
      finding.devices = ++same->devices;
      if (finding.cost > same->cost) *same = std::move(finding);
    }
  }
  SortLargestFirst(worst, &Finding::cost);
  return worst;
}

}  // namespace gpurec::analysis
