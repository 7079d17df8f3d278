#include "analysis/ranks/ranks.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

constexpr uint32_t kLargestWorld = uint32_t{1} << 20;
constexpr int64_t kWidestShift = 64;

// A rank that only sends may be done a little before the last one has started to receive.
constexpr Duration kOverlapSlack = std::chrono::microseconds(50);

using Series = std::vector<Collective>;        // Of one name on one device.
using Match = std::vector<const Collective*>;  // By rank.

const Collective* Twin(const Collective& lead, const Series& series, int64_t shift) {
  const uint64_t serial = lead.serial + static_cast<uint64_t>(shift);
  const auto found = std::ranges::lower_bound(series, serial, {}, &Collective::serial);
  return found != series.end() && found->serial == serial ? &*found : nullptr;
}

// Ranks that have as many of a collective began with the same one. If not, the nearest in time.
int64_t ShiftBetween(const Series& lead, const Series& other) {
  if (lead.size() == other.size()) return 0;
  std::pair<Duration, int64_t> best{Duration::max(), 0};
  const size_t stride = (lead.size() / 256) + 1;
  for (int64_t shift = -kWidestShift; shift <= kWidestShift; ++shift) {
    std::vector<Duration> distances;
    for (size_t index = 0; index < lead.size(); index += stride) {
      if (const Collective* twin = Twin(lead[index], other, shift)) {
        distances.push_back(std::chrono::abs(twin->end - lead[index].end));
      }
    }
    if (!distances.empty()) best = std::min(best, {Median(distances), shift});
  }
  return best.second;
}

class Comparison {
 public:
  Comparison(std::span<const DeviceSummary> devices, Ranks& ranks) : ranks_(ranks) {
    for (const DeviceSummary& device : devices) {
      if (device.collectives.kept().empty()) continue;
      ranks_.shares.push_back({.device = &device});
      stride_ = std::max(stride_, device.collectives.stride());
    }
    if (ranks_.shares.size() < 2) ranks_.shares.clear();
    worst_.resize(ranks_.shares.size());
  }

  void Run() {
    if (ranks_.shares.empty()) return;
    ranks_.stride = stride_;
    MatchByOrder();
    AlignClocks();
    std::map<size_t, CollectiveTotals> by_name;
    const Steps& steps = ranks_.shares[0].device->steps;
    for (const Match& match : matches_) {
      if (steps.count > 0 && match[0]->start < steps.steady_start) continue;
      if (Overlaps(match)) {
        Split(match, by_name[match[0]->name->index]);
      } else {
        ranks_.unmatched += stride_;
      }
    }
    for (const auto& [index, totals] : by_name) ranks_.collectives.push_back(totals);
    SortLargestFirst(ranks_.collectives, [](const auto& row) {
      return std::midpoint(row.waiting.count(), row.transfer.count());
    });
    NameStraggler();
  }

 private:
  void MatchByOrder() {
    const size_t count = ranks_.shares.size();
    for (size_t rank = 0; rank < count; ++rank) {
      for (const Collective& each : ranks_.shares[rank].device->collectives.kept()) {
        if (!CollectiveLog::IsKept(each.serial, stride_)) continue;
        std::vector<Series>& by_rank = series_[each.name->index];
        by_rank.resize(count);
        by_rank[rank].push_back(each);
      }
    }
    for (const auto& [index, by_rank] : series_) {
      std::vector<int64_t> shifts;
      for (const Series& series : by_rank) shifts.push_back(ShiftBetween(by_rank[0], series));
      for (const Collective& lead : by_rank[0]) {
        Match match;
        for (size_t rank = 0; rank < count; ++rank) {
          match.push_back(Twin(lead, by_rank[rank], shifts[rank]));
        }
        if (std::ranges::count(match, nullptr) == 0) {
          matches_.push_back(std::move(match));
        } else {
          ranks_.unmatched += stride_;
        }
      }
    }
  }

  void AlignClocks() {
    std::map<std::string_view, Duration> by_host;
    for (size_t rank = 0; rank < ranks_.shares.size(); ++rank) {
      RankShare& share = ranks_.shares[rank];
      std::vector<Duration> distances;
      distances.reserve(matches_.size());
      for (const Match& match : matches_) distances.push_back(match[0]->end - match[rank]->end);
      share.clock_offset = Median(distances);
      if (const std::string& host = share.device->process->run->host; !host.empty()) {
        share.clock_offset = by_host.try_emplace(host, share.clock_offset).first->second;
      }
      for (Duration& distance : distances) {
        distance = std::chrono::abs(distance - share.clock_offset);
      }
      share.clock_error = Median(distances);
    }
  }

  // Kernels that did not run at the same time were of different groups.
  bool Overlaps(const Match& match) const {
    Time last_start = Time::min();
    Time first_end = Time::max();
    for (size_t rank = 0; rank < match.size(); ++rank) {
      last_start = std::max(last_start, match[rank]->start + ranks_.shares[rank].clock_offset);
      first_end = std::min(first_end, match[rank]->end + ranks_.shares[rank].clock_offset);
    }
    return last_start <= first_end + kOverlapSlack;
  }

  void Split(const Match& match, CollectiveTotals& totals) {
    const auto length = [](const Collective* each) { return each->end - each->start; };
    const auto shortest = std::ranges::min_element(match, {}, length);
    const auto last = static_cast<size_t>(shortest - match.begin());
    const Duration transfer = length(*shortest);
    Duration waiting{};
    for (size_t rank = 0; rank < match.size(); ++rank) {
      Accumulate(waiting, length(match[rank]) - transfer);
      AddScaled(ranks_.shares[rank].waiting, length(match[rank]) - transfer);
      AddScaled(ranks_.shares[rank].transfer, transfer);
    }
    const Duration delay = waiting / (std::ssize(match) - 1);
    AddScaled(ranks_.shares[last].delay, delay);
    ranks_.shares[last].times_last += stride_;
    if (delay > worst_[last].end - worst_[last].start) {
      worst_[last] = {.start = (*shortest)->start - delay, .end = (*shortest)->start};
    }
    ranks_.matched += stride_;
    totals.name = match[0]->name;
    totals.count += stride_;
    AddScaled(totals.waiting, waiting / std::ssize(match));
    AddScaled(totals.transfer, transfer);
  }

  void AddScaled(Duration& total, Duration part) const {
    Accumulate(total, Scaled(part, static_cast<double>(stride_)));
  }

  // One rank must cause most of the waiting, and that must matter to the run.
  void NameStraggler() {
    const auto latest = std::ranges::max_element(ranks_.shares, {}, &RankShare::delay);
    Duration all{};
    Duration run_time{};
    for (const RankShare& share : ranks_.shares) {
      Accumulate(all, share.delay);
      run_time = std::max(run_time, share.device->steady.Length());
    }
    const double least_share = ranks_.shares.size() == 2 ? 0.75 : 0.5;
    if (latest->delay <= Scaled(all, least_share) || latest->delay < run_time / 50) return;
    Straggler straggler = worst_[static_cast<size_t>(latest - ranks_.shares.begin())];
    straggler.device = latest->device;
    straggler.cost = latest->delay;
    FindWhatItDid(straggler);
    ranks_.straggler = straggler;
  }

  void FindWhatItDid(Straggler& straggler) const {
    const auto start_of = [](const RankShare& share) {
      const DeviceSummary& device = *share.device;
      return (device.steps.count > 0 ? device.steps.steady_start : device.start) +
             share.clock_offset;
    };
    const Time start =
        start_of(*std::ranges::find(ranks_.shares, straggler.device, &RankShare::device));
    TimeSpent others;
    for (const RankShare& share : ranks_.shares) {
      if (share.device == straggler.device) continue;
      straggler.late_start += (start - start_of(share)) / (std::ssize(ranks_.shares) - 1);
      std::ranges::copy(share.device->steady.entries, std::back_inserter(others.entries));
    }
    for (const Excess& excess :
         ExcessOver(straggler.device->steady, others, ranks_.shares.size() - 1)) {
      if (excess.bucket->work_class == WorkClass::kComm) continue;
      if (excess.time >= straggler.cost / 10) straggler.instead = excess;
      return;
    }
  }

  Ranks& ranks_;
  uint64_t stride_ = 1;
  std::map<size_t, std::vector<Series>> series_;  // By name, and then by rank.
  std::vector<Match> matches_;
  std::vector<Straggler> worst_;  // By rank.
};

}  // namespace

const RankShare* Ranks::ShareOf(const DeviceSummary& device) const {
  const auto found = std::ranges::lower_bound(shares, &device, {}, &RankShare::device);
  return found != shares.end() && found->device == &device ? &*found : nullptr;
}

Ranks CompareRanks(std::span<const DeviceSummary> devices, const model::Catalog& catalog) {
  Ranks ranks;
  std::set<uint32_t> present;
  uint64_t size = 0;
  for (const model::Process& process : catalog.processes) {
    if (!process.rank) continue;
    present.insert(*process.rank);
    ranks.world_size = std::max(ranks.world_size, process.world_size);
    size = std::max({size, uint64_t{process.world_size}, uint64_t{*process.rank} + 1});
  }
  for (uint32_t rank = 0; rank < std::min<uint64_t>(size, kLargestWorld); ++rank) {
    if (!present.contains(rank)) ranks.missing.push_back(rank);
  }
  Comparison(devices, ranks).Run();
  return ranks;
}

std::string FormatRanges(std::span<const uint32_t> sorted) {
  std::string text;
  for (size_t first = 0; first < sorted.size();) {
    size_t last = first;
    while (last + 1 < sorted.size() && sorted[last + 1] == sorted[last] + 1) ++last;
    text += (first > 0 ? ", " : "") + std::to_string(sorted[first]);
    if (last > first) text += "-" + std::to_string(sorted[last]);
    first = last + 1;
  }
  return text;
}

}  // namespace gpurec::analysis
