#include "analysis/ranks/straggler.h"

#include <algorithm>
#include <map>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

// Among this many ranks, one also stands out by being that many median deviations from the rest.
constexpr size_t kManyRanks = 8;
constexpr int kDeviations = 8;

// For each value, the median of the others, and of an even number the lower.
template <class T>
std::vector<T> MediansOfOthers(const std::vector<T>& values) {
  std::vector<T> sorted = values;
  std::ranges::sort(sorted);
  const size_t middle = (values.size() - 2) / 2;
  std::vector<T> medians(values.size());
  std::ranges::transform(values, medians.begin(), [&](T own) {
    return sorted[own <= sorted[middle] ? middle + 1 : middle];
  });
  return medians;
}

template <class Of>
auto ValuesOf(std::span<const size_t> members, const Ranks& ranks, Of of) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<Of, const RankShare&>>> values;
  for (const size_t member : members) values.push_back(std::invoke(of, ranks.shares[member]));
  return values;
}

// Stages begin and end their steps at different times, so shares of their spans would not compare.
double InAStep(const RankShare& share, auto amount) {
  return static_cast<double>(amount) /
         static_cast<double>(std::max<uint64_t>(share.device->steps.steady_count, 1));
}

double ComputeKernelsInAStep(const RankShare& share) {
  const auto computes = [](const Bucket& bucket) {
    return bucket.work_class == WorkClass::kCompute;
  };
  return InAStep(share, share.device->steady.Sum(Charge::kKernel, computes).count);
}

class Inquiry {
 public:
  Inquiry(Acquaintance& known, Duration run_time, Ranks& ranks)
      : known_(known), run_time_(run_time), ranks_(ranks), peers_(ranks.shares.size()) {}

  void Run() {
    std::map<size_t, std::vector<size_t>> pipelines;
    std::map<size_t, std::vector<size_t>> jobs;
    for (size_t rank = 0; rank < ranks_.shares.size(); ++rank) {
      pipelines[known_.pipelines.First(rank)].push_back(rank);
      jobs[known_.jobs.First(rank)].push_back(rank);
    }
    for (const std::vector<size_t>& group : known_.groups) CompareAlike(group);
    for (const auto& [first, stages] : pipelines) {
      if (stages.size() > 1) CompareStages(stages);
    }
    for (size_t rank = 0; rank < ranks_.shares.size(); ++rank) {
      RankShare& share = ranks_.shares[rank];
      if (peers_[rank].circles != 1 || share.pipeline || known_.meets_unseen[rank])
        share.delay = std::max(share.lead, Duration());
    }
    for (const auto& [first, job] : jobs) Judge(job);
  }

 private:
  struct Peers {
    std::span<const size_t> closest;  // The smallest of its groups, with itself.
    size_t circles = 0;
  };

  void Note(size_t rank, std::span<const size_t> peers, Duration lead) {
    Peers& known = peers_[rank];
    RankShare& share = ranks_.shares[rank];
    share.lead = known.circles++ == 0 ? lead : std::min(share.lead, lead);
    if (known.closest.empty() || peers.size() < known.closest.size()) known.closest = peers;
  }

  void CompareAlike(std::span<const size_t> group) {
    const std::vector<Duration> own = ValuesOf(group, ranks_, &RankShare::communicating);
    const std::vector<Duration> usual = MediansOfOthers(own);
    for (size_t at = 0; at < group.size(); ++at) Note(group[at], group, usual[at] - own[at]);
  }

  // A stage with no twin may be meant to have more work. What counts against it is idle time, and
  // compute only if it runs as many kernels as the others.
  void CompareStages(std::span<const size_t> stages) {
    constexpr double kAsMany = 0.02;
    const auto excess = [&](auto of) {
      auto values = ValuesOf(stages, ranks_, of);
      std::ranges::transform(values, MediansOfOthers(values), values.begin(), std::minus());
      return values;
    };
    const auto communicating = excess(&RankShare::communicating);
    const auto kernels = excess(ComputeKernelsInAStep);
    const auto idle = excess([](const RankShare& share) {
      return InAStep(share, share.device->steady.Idle().total().count());
    });
    const auto compute = excess([](const RankShare& share) {
      return InAStep(share, share.device->steady.times.compute.count());
    });
    const auto busiest = std::ranges::min_element(communicating);
    const Pipeline pipeline{
        .stages = stages.size(),
        .busiest =
            ranks_.shares[stages[static_cast<size_t>(busiest - communicating.begin())]].device,
        .its_lead = -*busiest};
    for (size_t at = 0; at < stages.size(); ++at) {
      RankShare& share = ranks_.shares[stages[at]];
      share.pipeline = pipeline;
      if (peers_[stages[at]].circles > 0) continue;
      const bool same_work = std::abs(kernels[at]) <= kAsMany * ComputeKernelsInAStep(share);
      const Duration own =
          Scaled(Duration(1), (idle[at] + (same_work ? compute[at] : std::min(compute[at], 0.0))) /
                                  InAStep(share, 1));
      Note(stages[at], stages, std::min(-communicating[at], own));
    }
  }

  // One rank must cause most of the waiting or stand out from many, and that must matter to the
  // run.
  void Judge(std::span<const size_t> job) {
    const size_t latest =
        std::ranges::max(job, {}, [&](size_t rank) { return ranks_.shares[rank].delay; });
    const RankShare& share = ranks_.shares[latest];
    Duration all{};
    for (const size_t rank : job) Accumulate(all, ranks_.shares[rank].delay);
    const Duration deviation =
        Median(ValuesOf(job, ranks_, [](const RankShare& each) { return abs(each.lead); }));
    const bool causes_most = share.delay > Scaled(all, job.size() == 2 ? 0.75 : 0.5);
    const bool stands_out = job.size() >= kManyRanks && share.lead >= run_time_ / 50 &&
                            share.lead / kDeviations >= deviation;
    if (share.delay <= Duration::zero() || share.delay < run_time_ / 50 ||
        !(causes_most || stands_out) ||
        (ranks_.straggler && ranks_.straggler->cost >= share.delay)) {
      return;
    }
    Duration next{};
    for (const size_t rank : job) {
      if (rank != latest) next = std::max(next, ranks_.shares[rank].lead);
    }
    ranks_.straggler = Describe(latest, job.size());
    const Duration stretch = std::max(known_.stretches[latest], run_time_ / 2);
    ranks_.straggler->gain = Scaled(
        std::max(share.lead - next, Duration()),
        std::max(std::chrono::duration<double>(run_time_) / std::max(stretch, Duration(1)), 1.0));
  }

  Straggler Describe(size_t rank, size_t job_size) const {
    const auto start_of = [](const RankShare& share) {
      const DeviceSummary& device = *share.device;
      return (device.steps.count > 0 ? device.steps.steady_start : device.start) +
             share.clock_offset;
    };
    const RankShare& own = ranks_.shares[rank];
    const std::span<const size_t> peers = peers_[rank].closest;
    Straggler straggler{.device = own.device,
                        .cost = own.delay,
                        .start = known_.longest_wait[rank].first,
                        .end = known_.longest_wait[rank].second,
                        .further = job_size - peers.size()};
    TimeSpent others;
    for (const size_t peer : peers) {
      if (peer == rank) continue;
      const RankShare& share = ranks_.shares[peer];
      straggler.peers.push_back(share.device);
      if (!known_.began_apart[rank] && !known_.began_apart[peer])
        straggler.late_start += (start_of(own) - start_of(share)) / (std::ssize(peers) - 1);
      std::ranges::copy(share.device->steady.entries, std::back_inserter(others.entries));
    }
    for (const Excess& excess : ExcessOver(own.device->steady, others, peers.size() - 1)) {
      if (excess.bucket->work_class == WorkClass::kComm) continue;
      if (excess.time >= straggler.cost / 10) straggler.instead = excess;
      break;
    }
    return straggler;
  }

  Acquaintance& known_;
  Duration run_time_;
  Ranks& ranks_;
  std::vector<Peers> peers_;
};

}  // namespace

void FindStraggler(Acquaintance& known, Duration run_time, Ranks& ranks) {
  Inquiry(known, run_time, ranks).Run();
}

}  // namespace gpurec::analysis
