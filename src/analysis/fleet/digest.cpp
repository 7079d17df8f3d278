#include "analysis/fleet/digest.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/fleet/digest_coding.h"
#include "analysis/summary/totals.h"

namespace gpurec::analysis {
namespace {

// Of the whole job, and the least that is left to one device.
constexpr size_t kCollectivesInAll = size_t{1} << 20;
constexpr size_t kFewestCollectives = 128;

// Ranks are compared by kernel and by cause, so the origins of each are folded into its largest.
// A finding names the largest origin of communication, so those stay apart.
TimeSpent WithoutOrigins(const TimeSpent& spent) {
  TimeSpent folded{.times = spent.times, .replayed = spent.replayed};
  std::map<std::tuple<Charge, size_t, const Bucket*>, std::pair<size_t, Duration>> places;
  for (const Entry& entry : spent.entries) {
    const Bucket& bucket = *entry.bucket;
    const auto [found, is_new] =
        places.try_emplace({bucket.charge, SlotOfCause(bucket),
                            bucket.work_class == WorkClass::kComm ? &bucket : nullptr},
                           folded.entries.size(), entry.total);
    auto& [place, largest] = found->second;
    if (is_new) folded.entries.push_back({.bucket = &bucket});
    folded.entries[place].Add(entry);
    if (entry.total > largest) {
      largest = entry.total;
      folded.entries[place].bucket = &bucket;
    }
  }
  return folded;
}

void AddTotals(std::vector<Totals>& sums, const std::vector<Totals>& more) {
  std::vector<Totals> by_name;
  for (const Totals& row : sums) RowOf(by_name, row.name) = row;
  for (const Totals& row : more) {
    Totals& sum =
        Count(by_name, row.name, {.count = row.count, .total = row.total, .longest = row.longest});
    Accumulate(sum.bytes, row.bytes);
    Accumulate(sum.gpu_time, row.gpu_time);
    sum.work_class = row.work_class;
    sum.is_operator = row.is_operator;
    sum.error = Scaled(Duration(1), std::hypot(sum.error.count(), row.error.count()));
  }
  sums = ByTime(by_name);
}

void AddUntimed(std::vector<Untimed>& sums, const std::vector<Untimed>& more) {
  const auto key = [](const Untimed& row) {
    return std::tuple(row.state, row.kind, SlotOf(row.name));
  };
  for (const Untimed& row : more) {
    const auto place = std::ranges::lower_bound(sums, key(row), {}, key);
    if (place != sums.end() && key(*place) == key(row)) {
      Accumulate(place->count, row.count);
    } else {
      sums.insert(place, row);
    }
  }
}

// A run's own rows would make a digest grow with its runs times their kernels.
void FoldEarlierKernels(model::Catalog& catalog) {
  std::vector<Totals> by_name;
  for (const model::EarlierKernel& row : std::exchange(catalog.earlier_kernels, {})) {
    Count(by_name, row.name, {.count = row.count, .total = row.total});
  }
  for (const Totals& row : ByTime(by_name)) {
    catalog.earlier_kernels.push_back({.name = row.name, .count = row.count, .total = row.total});
  }
}

}  // namespace

Digest::Digest() { summary_.buckets = std::make_unique<Buckets>(std::vector<std::string>()); }

Digest::Digest(Summary summary, model::Catalog catalog, size_t parts)
    : catalog_(std::move(catalog)) {
  const size_t devices = std::max<size_t>(parts, 1) * std::max<size_t>(summary.devices.size(), 1);
  std::vector<StepBins> bins;
  for (DeviceSummary& device : summary.devices) {
    bins.push_back(StepBins::Of(device.steps));
    device.steady = WithoutOrigins(device.steady);
    const Entry worst = WorstPlace(device.warm_up);
    device.warm_up.entries.assign(worst.bucket != nullptr ? 1 : 0, worst);
    device.communication.Thin(std::max(kCollectivesInAll / devices, kFewestCollectives));
  }
  summary_.buckets = std::move(summary.buckets);
  Absorb(std::move(summary), std::move(bins));
}

Bytes Digest::Encode() { return EncodeDigest({catalog_, summary_, bins_}); }

void Digest::Add(ByteView encoded) {
  Summary part;
  std::vector<StepBins> bins;
  DecodeDigest(encoded, {catalog_, part, bins}, *summary_.buckets);
  Absorb(std::move(part), std::move(bins));
}

void Digest::Absorb(Summary part, std::vector<StepBins> bins) {
  if (!std::exchange(has_parts_, true) || part.why_empty.empty()) {
    summary_.why_empty = part.why_empty;
  }

  std::ranges::move(part.devices, std::back_inserter(summary_.devices));
  std::ranges::move(part.hosts, std::back_inserter(summary_.hosts));
  std::ranges::move(bins, std::back_inserter(bins_));
  for (const auto table : {&Summary::kernels, &Summary::transfers, &Summary::calls,
                           &Summary::host_zones, &Summary::gpu_zones}) {
    AddTotals(summary_.*table, part.*table);
  }
  AddUntimed(summary_.untimed, part.untimed);
  summary_.all_work += part.all_work;
  summary_.with_origin += part.with_origin;
  Accumulate(summary_.unsampled, part.unsampled);
  summary_.estimated |= part.estimated;
  summary_.knows_idle &= part.knows_idle || part.mostly_set_aside;
  summary_.narrowed |= part.narrowed;
  std::ranges::move(part.roll.arrivals, std::back_inserter(summary_.roll.arrivals));
  std::ranges::move(part.roll.memberships, std::back_inserter(summary_.roll.memberships));
  std::ranges::move(part.roll.sightings, std::back_inserter(summary_.roll.sightings));
  const std::optional<RecorderCost>& cost = summary_.recorder_cost;
  if (part.recorder_cost && (!cost || part.recorder_cost->time > cost->time)) {
    summary_.recorder_cost = part.recorder_cost;
  }
  FoldEarlierKernels(catalog_);
}

Fleet Digest::Conclude(const SummaryOptions& options) && {
  std::vector<size_t> order(bins_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [this](size_t index) {
    const DeviceSummary& row = summary_.devices[index];
    return std::tuple(row.rank, row.device != nullptr ? row.device->ordinal : 0, index);
  });
  std::vector<DeviceSummary> devices = std::exchange(summary_.devices, {});
  std::vector<StepBins> bins;
  for (const size_t index : order) {
    summary_.devices.push_back(std::move(devices[index]));
    bins.push_back(std::move(bins_[index]));
  }
  Fleet fleet{
      .catalog = std::move(catalog_), .summary = std::move(summary_), .heat = MakeHeatMap(bins)};
  analysis::Conclude(fleet.summary, fleet.catalog, options);
  fleet.hosts = CompareHosts(fleet.summary.devices, fleet.summary.ranks);
  return fleet;
}

}  // namespace gpurec::analysis
