#include "analysis/predict/predict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/order.h"
#include "base/error.h"
#include "base/number.h"
#include "base/text.h"

namespace gpurec::analysis {
namespace {

constexpr double kLargestFactor = 1000;

// A smaller one is not worth a note.
constexpr double kTellingSlowdown = 1.005;

Duration ScaledCompute(const TimeSpent& spent, std::span<const Scale> scales) {
  double before = 0;
  double after = 0;
  for (const Entry& entry : spent.entries) {
    const Bucket& bucket = *entry.bucket;
    const bool is_zone = bucket.charge == Charge::kZone;
    if ((bucket.charge != Charge::kKernel && !is_zone) || bucket.work_class != WorkClass::kCompute)
      continue;
    const auto total = static_cast<double>(entry.total.count());
    before += total;
    after += total * (is_zone ? FactorFor(bucket, scales) : FactorFor(bucket.name, scales));
  }
  return before > 0 ? Scaled(spent.times.compute, after / before) : Duration();
}

DevicePrediction PredictFor(const DeviceSummary& device, std::span<const Scale> scales) {
  const Steps& steps = device.steps;
  const auto count = std::max<int64_t>(static_cast<int64_t>(steps.steady_count), 1);
  const Duration measured = steps.steady_count > 0 ? steps.steady_time : device.span;
  const Duration unchanged = measured + device.steady.replayed.drift;
  DevicePrediction prediction{&device, measured / count, unchanged / count};
  if (WhyNoReplay(device).empty()) {
    const Gain gain = GainOf(device, SummaryOptions::kAsked, ScaledCompute(device.steady, scales));
    prediction.predicted = std::max(unchanged - gain.time, Duration()) / count;
    prediction.slowdown = gain.slowdown;
  }
  return prediction;
}

// What is known of the ranks of one job, for a step.
struct JobPace {
  Duration before{};  // The longest time that any has apart from its waiting,
  Duration after{};   // and the same after the change.
  Duration own{};     // The sums of both.
  Duration own_after{};
  Duration bubble = Duration::max();  // The least.
  bool predicted = true;
};

// Each was replayed with its collectives as long as they were. Without its waiting, the slowest
// sets the pace of all, and a pipeline's bubble shrinks as its stages do.
void KeepInStep(const Ranks& ranks, bool mends_straggler, std::span<DevicePrediction> devices) {
  std::map<size_t, JobPace> jobs;
  for (const DevicePrediction& row : devices) {
    const RankShare* share = ranks.ShareOf(*row.device);
    if (share == nullptr) continue;
    const auto steps = std::max<int64_t>(static_cast<int64_t>(row.device->steps.steady_count), 1);
    const Duration slack =
        std::min(share->waiting, row.device->steady.times.exposed_comm()) / steps;
    Duration gain = row.replayed - row.predicted.value_or(row.replayed);
    if (mends_straggler && ranks.straggler && ranks.straggler->device == row.device)
      gain = std::max(gain, share->lead / steps);
    JobPace& job = jobs[share->job];
    job.before = std::max(job.before, row.replayed - slack);
    job.after = std::max(job.after, row.replayed - slack - gain);
    job.own += row.replayed - slack;
    job.own_after += row.replayed - slack - gain;
    job.bubble = std::min({job.bubble, share->bubble / steps, slack});
    job.predicted &= row.predicted.has_value();
  }
  for (DevicePrediction& row : devices) {
    const RankShare* share = ranks.ShareOf(*row.device);
    if (share == nullptr) continue;
    const JobPace& job = jobs[share->job];
    const double left =
        std::chrono::duration<double>(job.own_after) / std::max(job.own, Duration(1));
    const Duration gain = job.before - job.after + job.bubble - Scaled(job.bubble, left);
    row.predicted =
        job.predicted ? std::optional(std::max(row.replayed - gain, Duration())) : std::nullopt;
  }
}

std::vector<Totals> ScaledKernels(const Summary& summary, std::span<const Scale> scales) {
  std::vector<Totals> named = summary.kernels;
  if (std::ranges::any_of(summary.devices, &DeviceSummary::of_zones))
    named.insert(named.end(), summary.gpu_zones.begin(), summary.gpu_zones.end());
  for (const Scale& scale : scales) {
    if (std::ranges::none_of(named, [&](auto& each) { return scale.Names(each.name); })) {
      const bool of_zones = IsOfZones(summary);
      throw Error(fmt::format("no {} has {} in its name; gpurec summary --by {} --top 0 lists them",
                              of_zones ? "zone on a stream" : "kernel", scale.name,
                              of_zones ? "zone" : "kernel"));
    }
  }
  std::vector<Totals> kernels;
  for (const Totals& kernel : named) {
    if (std::ranges::any_of(scales, [&](auto& scale) { return scale.Names(kernel.name); }))
      kernels.push_back(kernel);
  }
  return kernels;
}

std::vector<std::string> NotesOn(const Summary& summary, const Question& question,
                                 const DevicePrediction& prediction) {
  const DeviceSummary& device = *prediction.device;
  std::vector<std::string> notes;
  if (const std::string_view why = WhyNoReplay(device); !why.empty()) {
    notes.push_back(fmt::format("nothing is predicted, since {}", why));
  } else if (!prediction.predicted) {
    notes.emplace_back("nothing is predicted, since another rank's replay cannot be trusted");
  }
  if (device.steps.steady_count == 0) {
    notes.emplace_back(
        "no steps were found, so the whole run counts as one step, with its start-up");
  }
  for (const std::string& id : question.fixes) {
    if (std::ranges::count(summary.findings, id, &Finding::id) == 0) {
      notes.push_back(id + " is not among this run's findings");
    }
  }
  if (device.power && prediction.slowdown >= kTellingSlowdown) {
    notes.push_back(
        fmt::format("the prediction lets kernels run {:.1f}% longer: the GPU draws {:.0f} W now, "
                    "and once it is busier its limit of {:.0f} W will lower its clock",
                    100 * (prediction.slowdown - 1), device.power->mean, device.power->limit));
  }
  if (!device.power && device.throttling.MetPowerLimit()) {
    notes.emplace_back(
        "the GPU met its power limit, so keeping it busier may gain less than this; to allow for "
        "that, record two seconds of steps or more");
  }
  if (device.of_zones) {
    notes.emplace_back(
        "only zones were recorded, so the host is taken to have waited for the GPU wherever it "
        "went on just as a zone ended");
  }
  if (device.busy_error) notes.emplace_back("most of the GPU's times are estimates, from samples");
  if (summary.ranks.ShareOf(device) != nullptr && summary.ranks.matched > 0) {
    notes.emplace_back("ranks that wait for each other gain only what the slowest of them does");
  } else if (device.steady.times.comm > Duration::zero()) {
    notes.emplace_back(
        "these collectives match no other rank's, so each is assumed to take as long as it did, "
        "including its wait for the other ranks");
  }
  return notes;
}

}  // namespace

WhatIf Question::ToWhatIf() const {
  WhatIf change{.scales = scales};
  for (const std::string& id : fixes) {
    if (id == kStraggler) continue;
    const std::optional<WhatIf> mend = MendingOf(id);
    if (!mend || mend->empty()) {
      throw UsageError(fmt::format(
          "--fix takes {}, {}, and not {}{}", fmt::join(MendableIds(), ", "), kStraggler, id,
          mend ? ", which a replay cannot simulate; for faster kernels, use --scale" : ""));
    }
    change.Include(*mend);
  }
  return change;
}

Scale ParseScale(std::string_view text) {
  const size_t sign = text.rfind('=');
  const auto factor =
      sign != std::string_view::npos ? ParseNumber<double>(text.substr(sign + 1)) : std::nullopt;
  if (sign == 0 || !factor || std::isnan(*factor) || *factor < 0 || *factor > kLargestFactor) {
    throw UsageError(
        fmt::format("--scale takes part of a kernel's name and a factor from 0 to {} for its "
                    "time, such as gemm=0.5, and not {}",
                    kLargestFactor, text));
  }
  return {Lower(std::string(text.substr(0, sign))), *factor};
}

Prediction Predict(const Summary& summary, const Question& question) {
  Prediction prediction;
  for (const DeviceSummary& device : summary.devices) {
    if (device.span > Duration::zero())
      prediction.devices.push_back(PredictFor(device, question.scales));
  }
  if (prediction.devices.empty())
    throw Error("there is no timed GPU work to replay; see: gpurec summary");
  KeepInStep(summary.ranks, std::ranges::count(question.fixes, kStraggler) > 0, prediction.devices);
  SortLargestFirst(prediction.devices, [](const DevicePrediction& each) {
    return std::pair(each.device->steps.steady_count > 0, each.predicted.value_or(each.measured));
  });
  prediction.scaled = ScaledKernels(summary, question.scales);
  prediction.notes = NotesOn(summary, question, prediction.devices.front());
  return prediction;
}

}  // namespace gpurec::analysis
