#include "analysis/fleet/hosts.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

constexpr double kLeastSlowdown = 0.05;
constexpr double kLeastDeviations = 5;  // Of the hosts' median distance from the middle.
constexpr size_t kSlowKernelsKept = 3;

// One kernel on one model of GPU.
using KernelOnModel = std::pair<std::string_view, size_t>;

struct HostWorkload {
  HostShare share;
  std::map<KernelOnModel, Entry> kernels;
};

void AddToHost(const DeviceSummary& device, const Ranks& ranks, HostWorkload& host) {
  if (device.rank) host.share.ranks.push_back(*device.rank);
  if (const RankShare* share = ranks.ShareOf(device)) {
    Accumulate(host.share.delay, share->delay);
    host.share.times_last += share->times_last;
  }
  if (device.device == nullptr) return;
  for (const Entry& entry : device.steady.entries) {
    const Bucket& bucket = *entry.bucket;
    if (bucket.charge != Charge::kKernel || bucket.work_class != WorkClass::kCompute) continue;
    if (bucket.name == nullptr || entry.count == 0) continue;
    Entry& sum = host.kernels[{device.device->name, bucket.name->index}];
    sum.bucket = &bucket;
    sum.Add(entry);
  }
}

Duration MeanOf(const Entry& sum) { return sum.total / static_cast<int64_t>(sum.count); }

// Leaves out the kernels that only one host ran.
std::map<KernelOnModel, Duration> UsualMeans(
    const std::map<std::string_view, HostWorkload>& hosts) {
  std::map<KernelOnModel, std::vector<Duration>> means;
  for (const auto& [name, host] : hosts) {
    for (const auto& [kernel, sum] : host.kernels) means[kernel].push_back(MeanOf(sum));
  }
  std::map<KernelOnModel, Duration> usual;
  for (auto& [kernel, each] : means) {
    if (each.size() > 1) usual[kernel] = Median(std::move(each), true);
  }
  return usual;
}

HostShare HoldAgainst(const std::map<KernelOnModel, Duration>& usual, HostWorkload host) {
  HostShare& share = host.share;
  double excess = 0;
  double expected = 0;
  for (const auto& [kernel, sum] : host.kernels) {
    const auto found = usual.find(kernel);
    if (found == usual.end()) continue;
    const Duration due = Scaled(found->second, static_cast<double>(sum.count));
    expected += static_cast<double>(due.count());
    excess += static_cast<double>((sum.total - due).count());
    if (sum.total <= due) continue;
    share.kernels.push_back({sum.bucket->name, MeanOf(sum), found->second, sum.total - due});
  }
  share.slowdown = expected > 0 ? excess / expected : 0;
  SortLargestFirst(share.kernels, &SlowKernel::excess);
  share.kernels.resize(std::min(share.kernels.size(), kSlowKernelsKept));
  std::ranges::sort(share.ranks);
  share.ranks.erase(std::ranges::unique(share.ranks).begin(), share.ranks.end());
  return std::move(share);
}

void MarkTheSlow(std::vector<HostShare>& hosts) {
  std::vector<double> values(hosts.size());
  std::ranges::transform(hosts, values.begin(), &HostShare::slowdown);
  const double middle = Median(values, true);
  for (double& value : values) value = std::abs(value - middle);
  const double fence = middle + (kLeastDeviations * Median(values, true));
  for (HostShare& host : hosts) {
    host.slow = host.slowdown >= kLeastSlowdown && host.slowdown > fence;
    if (!host.slow) host.kernels.clear();
  }
}

}  // namespace

std::vector<HostShare> CompareHosts(std::span<const DeviceSummary> devices, const Ranks& ranks) {
  std::map<std::string_view, HostWorkload> by_name;
  for (const DeviceSummary& device : devices) {
    const std::string& name = device.process->run->host;
    if (name.empty()) continue;
    HostWorkload& host = by_name[name];
    host.share.name = name;
    AddToHost(device, ranks, host);
  }
  const std::map<KernelOnModel, Duration> usual = UsualMeans(by_name);
  std::vector<HostShare> hosts;
  hosts.reserve(by_name.size());
  for (auto& [name, host] : by_name) hosts.push_back(HoldAgainst(usual, std::move(host)));
  MarkTheSlow(hosts);
  SortLargestFirst(hosts, [](const HostShare& host) {
    return std::pair(host.slow ? host.slowdown : 0, host.delay);
  });
  return hosts;
}

}  // namespace gpurec::analysis
