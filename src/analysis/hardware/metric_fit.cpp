#include "analysis/hardware/metric_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

using Sample = MetricLog::Sample;

constexpr size_t kFewestToFit = 8;
constexpr size_t kSamplesForAnUnknown = 4;
constexpr size_t kMostUnknowns = 800;
constexpr size_t kMostKindsFitted = 600;
constexpr uint32_t kFamilies = static_cast<uint32_t>(model::Family::kCommunication) + 1;

// A kernel does not use the GPU evenly from its start to its end. Fitted as if it did, it would
// push the difference on its neighbours.
constexpr Duration kShortestPiece = std::chrono::microseconds(7);
constexpr int64_t kMostPieces = 24;

// These are shares of a measure's full scale: the least noise in a sample, how far an unknown may
// be from the mean before any sample is seen, and the largest error of a figure that is given.
constexpr double kLeastNoise = 0.003;
constexpr double kPrior = 0.4;
constexpr double kTolerance = 0.125;

// A power limit moves the clock in steps, and with it the mix of kernels in a sample, which a plain
// fit would take for the kernels' doing. So rates are fitted to what is new in each sample, once
// this much of the one before is taken off.
constexpr double kDrift = 0.98;

// How far the times of kernels and those of samples may differ.
constexpr Duration kEdge = std::chrono::microseconds(1);

double Ratio(Duration part, Duration whole) { return std::chrono::duration<double>(part) / whole; }

double SumOf(std::span<const Weighted> terms, std::span<const double> values) {
  double sum = 0;
  for (const Weighted& term : terms) sum += term.weight * values[term.unknown];
  return sum;
}

std::vector<Weighted> TermsOf(std::span<const double> weights) {
  std::vector<Weighted> terms;
  for (uint32_t unknown = 0; unknown < weights.size(); ++unknown) {
    if (weights[unknown] != 0) terms.push_back({unknown, weights[unknown]});
  }
  return terms;
}

// Takes the drift out of one value after another. One that has nothing just before it says as
// little as the drift allows.
class Undrifting {
 public:
  explicit Undrifting(size_t size) : last_(size) {}

  void Apply(std::span<double> values, bool follows) {
    for (size_t index = 0; index < values.size(); ++index) {
      const double before = std::exchange(last_[index], values[index]);
      values[index] = follows ? values[index] - (kDrift * before)
                              : values[index] * std::sqrt(1 - (kDrift * kDrift));
    }
  }

 private:
  std::vector<double> last_;
};

}  // namespace

MetricFit::MetricFit(const MetricLog& log, const model::Device& device)
    : log_(log),
      samples_(log.CleanSamples()),
      // The links' are those of an H100.
      full_scale_{1, 1, 1, 1, static_cast<double>(device.memory_bytes_per_s), 64e9, 900e9, 1} {
  if (samples_.size() < kFewestToFit) return;
  for (const Sample& sample : samples_) {
    for (const Measure measure : {kDram, kPcie, kNvlink})
      full_scale_[measure] = std::max<double>(full_scale_[measure], sample.values[measure]);
    usual_clock_ += sample.values[kClock] / static_cast<double>(samples_.size());
  }
  for (const MetricLog::Kind& kind : log.kinds()) Accumulate(all_work_, kind.total);
  ChooseUnknowns();
  Fit(kByAmount);
  Fit(kByRate);
}

// The kinds with the most time get unknowns of their own, and what is left over splits them.
void MetricFit::ChooseUnknowns() {
  const std::vector<MetricLog::Kind>& kinds = log_.kinds();
  std::vector<Duration> seen(kinds.size());
  for (const MetricLog::Run& run : log_.runs()) {
    if (run.end > samples_.front().start) Accumulate(seen[run.kind], run.end - run.start);
  }
  std::vector<uint32_t> order(kinds.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::erase_if(order, [&](uint32_t kind) { return seen[kind] == Duration::zero(); });
  SortLargestFirst(order, [&](uint32_t kind) { return seen[kind]; });
  const size_t room = std::min(kMostUnknowns, samples_.size() / kSamplesForAnUnknown);
  order.resize(std::min({order.size(), room, kMostKindsFitted}));

  for (const MetricLog::Kind& kind : kinds)
    pieces_.push_back({.first = 1 + static_cast<uint32_t>(kind.family)});
  unknowns_ = 1 + kFamilies;
  const Sample& middle = samples_[samples_.size() / 2];
  const auto spare = static_cast<int64_t>(room - order.size());
  const auto wanted = [&](uint32_t kind, int64_t most) {
    const int64_t cuts = seen[kind] / (middle.end - middle.start) / int64_t{kSamplesForAnUnknown};
    return std::clamp<int64_t>(std::min(kinds[kind].mean() / kShortestPiece, cuts), 1, most);
  };
  const auto extra = [&](int64_t most) {
    int64_t sum = 0;
    for (const uint32_t kind : order) sum += wanted(kind, most) - 1;
    return sum;
  };
  int64_t most = kMostPieces;
  while (extra(most) > spare) --most;
  for (const uint32_t kind : order) {
    pieces_[kind] = {unknowns_, static_cast<uint32_t>(wanted(kind, most)), false};
    unknowns_ += pieces_[kind].count;
  }
}

void MetricFit::AddTerms(const MetricLog::Run& run, const Sample& sample, Model model,
                         std::vector<double>& weights) const {
  const Pieces& pieces = pieces_[run.kind];
  const Duration length = run.end - run.start;
  const Duration counts_as =
      model == kByAmount && !pieces.is_shared ? log_.kinds()[run.kind].mean() : length;
  const double weight = Ratio(counts_as, sample.end - sample.start) / pieces.count;
  const double from = Ratio(sample.start - run.start, length) * pieces.count;
  const double to = Ratio(sample.end - run.start, length) * pieces.count;
  for (uint32_t piece = 0; piece < pieces.count; ++piece) {
    const double part = std::clamp(to - piece, 0.0, 1.0) - std::clamp(from - piece, 0.0, 1.0);
    weights[pieces.first + piece] += weight * part;
  }
}

void MetricFit::ForEachObservation(Model model, const Visit& visit) const {
  constexpr size_t kMostUnderWay = 1024;  // At one instant. Only a damaged trace has more.
  std::vector<double> weights;
  std::vector<MetricLog::Run> under_way;
  Undrifting of_weights(unknowns_);
  Undrifting of_observed(kMeasures + 1);
  Time last_end = Time::min();
  auto next = log_.runs().begin();
  for (const Sample& sample : samples_) {
    for (; next != log_.runs().end() && next->start < sample.end; ++next)
      under_way.push_back(*next);
    std::erase_if(under_way, [&](const MetricLog::Run& run) { return run.end <= sample.start; });
    weights.assign(unknowns_, 0);
    weights[0] = 1;
    for (const MetricLog::Run& run : under_way) AddTerms(run, sample, model, weights);
    std::erase_if(under_way, [&](const MetricLog::Run& run) { return run.end <= sample.end; });
    if (under_way.size() > kMostUnderWay) under_way.clear();

    Observation observed{};
    for (size_t measure = 0; measure <= kClock; ++measure) {
      if (solutions_[measure].exists())
        observed[measure] = Observed(sample, measure) - solutions_[measure].mean;
    }
    if (model == kByRate) {
      const bool follows = sample.start < std::exchange(last_end, sample.end) + kEdge;
      of_weights.Apply(weights, follows);
      of_observed.Apply(observed, follows);
    }
    visit(TermsOf(weights), observed);
  }
}

// The clock changes from one kernel to the next, and a share of cycles does not add up over them.
// So cycles are fitted, and divided by the fitted clock.
double MetricFit::Observed(const Sample& sample, size_t measure) const {
  const double clock = usual_clock_ > 0 ? sample.values[kClock] / usual_clock_ : 1;
  if (measure == kClock) return clock;
  return sample.values[measure] * (measure < kDram ? clock : 1);
}

void MetricFit::Fit(Model model) {
  const auto count = static_cast<double>(samples_.size());
  std::vector<size_t> measures;
  for (size_t measure = 0; measure <= kClock; ++measure) {
    const auto has = [&](const Sample& sample) { return sample.Has(measure); };
    if (ModelOf(measure) != model || !std::ranges::all_of(samples_, has)) continue;
    measures.push_back(measure);
    Solution& solution = solutions_[measure];
    solution.unknowns.resize(unknowns_);
    solution.noise.resize(unknowns_);
    for (const Sample& sample : samples_) solution.mean += Observed(sample, measure) / count;
  }
  const auto for_each_solution = [&](auto visit) {
    for (const size_t measure : measures) visit(measure, solutions_[measure]);
  };

  LeastSquares& equations = equations_.emplace_back(unknowns_, std::pow(kLeastNoise / kPrior, 2));
  std::vector<double> presence(unknowns_);
  ForEachObservation(model, [&](std::span<const Weighted> terms, const Observation& observed) {
    equations.Add(terms);
    for (const Weighted& term : terms) presence[term.unknown] += std::abs(term.weight);
    for_each_solution([&](size_t measure, Solution& solution) {
      for (const Weighted& term : terms)
        solution.unknowns[term.unknown] += term.weight * observed[measure];
    });
  });
  equations.Invert();
  for_each_solution(
      [&](size_t /*measure*/, Solution& one) { one.unknowns = equations.Solve(one.unknowns); });

  // What is fitted to the samples makes them look that much nearer than they are.
  const double widening = count / (count - (unknowns_ - kFamilies));
  ForEachObservation(model, [&](std::span<const Weighted> terms, const Observation& observed) {
    for_each_solution([&](size_t measure, Solution& solution) {
      const double off = observed[measure] - SumOf(terms, solution.unknowns);
      for (const Weighted& term : terms)
        solution.noise[term.unknown] +=
            widening * off * off * std::abs(term.weight) / presence[term.unknown];
    });
  });
}

// The pieces of one kind may well be off together.
MetricFit::Variance MetricFit::VarianceOf(std::span<const Weighted> sum, Model model) const {
  const auto [of_noise, unresolved] = equations_[model].SpreadOf(sum);
  double of_prior =
      std::inner_product(unresolved.begin(), unresolved.end(), unresolved.begin(), 0.0);
  for (const Pieces& pieces : pieces_) {
    if (pieces.count == 1) continue;
    const std::span its = std::span(unresolved).subspan(pieces.first, pieces.count);
    of_prior += std::pow(std::reduce(its.begin(), its.end()), 2);
  }
  return {of_noise, of_prior};
}

Measured MetricFit::Estimate(std::span<const Weighted> sum, size_t measure, Variance spread) const {
  const Solution& solution = solutions_[measure];
  const double scale = full_scale_[measure];
  const double noise = std::max(
      {SumOf(sum.subspan(1), solution.noise), solution.noise[0], std::pow(kLeastNoise * scale, 2)});
  return {
      solution.mean + SumOf(sum, solution.unknowns),
      2 * std::sqrt((noise * spread.of_noise) + (std::pow(kPrior * scale, 2) * spread.of_prior))};
}

double MetricFit::Tolerance(size_t measure) const { return kTolerance * full_scale_[measure]; }

MetricFit::Answer MetricFit::For(std::span<const Entry> entries) const {
  Answer answer;
  std::vector<double> weights(unknowns_);
  Duration fitted{};
  uint64_t runs = 0;
  const MetricLog::Portions& portions = log_.portions();
  for (const Entry& entry : entries) {
    const uint32_t bucket = entry.bucket->index;
    for (auto at = portions.lower_bound({bucket, 0});
         at != portions.end() && at->first.first == bucket; ++at) {
      Accumulate(answer.time, at->second.total);
      if (pieces_.empty() || pieces_[at->first.second].is_shared) continue;
      const Pieces& pieces = pieces_[at->first.second];
      Accumulate(fitted, at->second.total);
      runs += at->second.count;
      for (uint32_t piece = 0; piece < pieces.count; ++piece)
        weights[pieces.first + piece] +=
            static_cast<double>(at->second.total.count()) / pieces.count;
    }
  }
  if (fitted == Duration::zero()) return answer;
  for (double& weight : weights) weight /= static_cast<double>(fitted.count());
  weights[0] = 1;
  const std::vector<Weighted> sum = TermsOf(weights);

  // No number of samples lessens these two. An edge is of no matter where the neighbour is in the
  // sum too, and of the work that was not fitted nothing is known.
  const double at_edges =
      static_cast<double>(runs) * Ratio(kEdge, fitted) * (1 - Ratio(answer.time, all_work_));
  const double unknown = 1 - Ratio(fitted, answer.time);
  const std::array spreads{VarianceOf(sum, kByAmount), VarianceOf(sum, kByRate)};
  const Measured clock =
      solutions_[kClock].exists() ? Estimate(sum, kClock, spreads[kByRate]) : Measured{1, 0};
  for (size_t measure = 0; measure < kMeasures; ++measure) {
    if (!solutions_[measure].exists() || clock.value <= 0) continue;
    Measured found = Estimate(sum, measure, spreads[ModelOf(measure)]);
    if (measure < kDram) {
      found.value /= clock.value;
      found.error = std::hypot(found.error, found.value * clock.error) / clock.value;
    }
    const double scale = full_scale_[measure];
    const double value = std::clamp(found.value, 0.0, scale);
    const double error = std::hypot(found.error, at_edges * scale, unknown * scale / 2);
    answer.measurements[measure] = {value, std::max(error, std::abs(value - found.value))};
  }
  return answer;
}

}  // namespace gpurec::analysis
