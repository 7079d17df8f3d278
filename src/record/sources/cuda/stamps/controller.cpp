#include "record/sources/cuda/stamps/controller.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpurec::cuda::stamps {
namespace {

using namespace std::chrono_literals;

// Shares of the budget. What is not spent is for costs that no clock sees, such as the program's
// own data that we push out of its caches.
constexpr double kSpent = 0.7;
constexpr double kLeastForTiming = 0.1;  // Even if logging leaves less, as there must be answers.

constexpr double kForMarks = 0.4;  // Of what there is for timing.

constexpr Duration kMemory = 1s;  // Of rates, and of the last launch.
constexpr Duration kSmallestAccount = 20ms;
constexpr Duration kShortestMarkPeriod = 50us;
constexpr Duration kFreeSetup = 2s;
constexpr double kShareForSetup = 0.25;

constexpr double kRarest = 1e-15;  // Launches a nanosecond.

// Until the first have been measured.
constexpr Duration kGuessedCost = 10us;
constexpr Duration kGuessedLength = 10us;

double Ns(Duration time) { return static_cast<double>(time.count()); }
Duration FromNs(double ns) { return Duration(std::llround(ns)); }
Duration Or(Duration known, Duration guess) { return known > Duration::zero() ? known : guess; }

void Average(std::atomic<Duration>& mean, Duration value) {
  const Duration before = Or(mean.load(std::memory_order_relaxed), value);
  mean.store(before + ((value - before) / 4), std::memory_order_relaxed);
}

double CostOf(const Cohort& cohort) { return Ns(Or(cohort.cost, kGuessedCost)); }

// How many samples a cohort deserves, beside the others. The root puts it halfway between an equal
// share, which serves rare kernels, and a share by time and spread, which serves the totals.
double NeedOf(const Cohort& cohort) {
  const double length = Ns(Or(cohort.length, kGuessedLength));
  return std::sqrt(cohort.rate * (length + (8 * std::sqrt(cohort.variance))) / CostOf(cohort));
}

// With no money at all, a cohort is sampled each time that its count has about trebled. That costs
// ever less, and its estimate never rests on its first launches alone.
uint64_t IntervalInDebt(const Cohort& cohort) {
  constexpr uint64_t kShortest = 32;  // Or many small cohorts would cost much.
  return std::max(4 * uint64_t{cohort.longest_interval}, kShortest);
}

}  // namespace

Controller::Controller(uint32_t budget_ppm, Cohorts& cohorts)
    : budget_(budget_ppm / (1e6 + budget_ppm)),
      cohorts_(cohorts),
      long_pause_(FromNs(Ns(kGuessedCost) / budget_)),
      full_account_ns_(std::max(kSmallestAccount, FromNs(Ns(kMemory) * budget_)).count()),
      mark_period_(long_pause_),
      account_ns_(full_account_ns_ / 2) {}

bool Controller::GrantSample(Cohort& cohort) const {
  const bool is_owed =
      cohort.cost.load() == Duration::zero() || cohort.interval() >= IntervalInDebt(cohort);
  if (!is_owed && account_ns_ <= 0) return false;
  // By this alone, a cohort's samples would grow with the logarithm of its launches.
  cohort.longest_interval = ((cohort.launches + 1) / 2) + 1;
  return true;
}

bool Controller::CanAffordTwin() const {
  return Duration(setup_ns_) <
         kFreeSetup + FromNs(Ns(Duration(active_ns_)) * budget_ * kShareForSetup);
}

// A longer one was interrupted, which would have happened in the program's own code instead.
void Controller::ChargeAudited(Duration cost) {
  ChargeLogging(std::min(cost, kGuessedCost) * kAudited);
}

void Controller::ChargeTiming(Duration cost) {
  timing_ns_.fetch_add(cost.count(), std::memory_order_relaxed);
  account_ns_.fetch_sub(cost.count(), std::memory_order_relaxed);
}

void Controller::ChargeSample(Cohort& cohort, Duration cost) {
  cohort.cost.load() == Duration::zero() ? ChargeSetup(cost) : ChargeTiming(cost);
  Average(cohort.cost, cost);
  if (!cohort.planned) cohort.set_interval(cohort.longest_interval);
}

void Controller::ChargeMark(Duration cost) {
  ChargeTiming(cost);
  marking_ns_.fetch_add(cost.count(), std::memory_order_relaxed);
  Average(mark_cost_, cost);
}

// A sample that holds another process's turn on the GPU must not win its cohort the whole budget.
// So none counts for much more than the mean, and the second takes the place of the first.
void Controller::Learn(Cohort& cohort, Duration length) {
  if (cohort.samples > 0) length = std::min(length, 3 * cohort.length.load());
  const double step = 1.0 / std::clamp<uint32_t>(cohort.samples++, 1, 32);
  const double deviation = Ns(length - cohort.length.load());
  cohort.length = cohort.length.load() + FromNs(step * deviation);
  cohort.variance = (1 - step) * (cohort.variance + (step * deviation * deviation));
}

// Time with no launches earns nothing, or a wait for data would buy a burst of full timing.
void Controller::Plan(Duration elapsed, size_t streams, double detail) {
  if (elapsed <= Duration::zero()) return;
  bool launched = false;
  cohorts_.ForEach(
      [&](const Cohort& cohort) { launched |= cohort.launches != cohort.launches_planned_for; });
  if (!launched) {
    quiet_ += elapsed;
    return;
  }
  // A short quiet between launches is a wait for the GPU, and so part of the work.
  const Duration quiet = std::exchange(quiet_, {});
  active_ns_ += (elapsed + (quiet < kMemory ? quiet : Duration())).count();

  if (detail > 1) raised_ += elapsed;

  const double step = std::min(Ns(elapsed) / Ns(kMemory), 1.0);
  active_.clear();
  cohorts_.ForEach([&](Cohort& cohort) {
    const uint32_t launches = cohort.launches;
    const double rate =
        (launches - std::exchange(cohort.launches_planned_for, launches)) / Ns(elapsed);
    // It rises at once, since too low a rate would overspend.
    cohort.rate = std::lerp(cohort.rate, rate, rate > 2 * cohort.rate ? 1 : step);
    if (cohort.method != Method::kNone && cohort.rate > kRarest) active_.push_back(&cohort);
  });

  const auto follow = [&](double& share, int64_t total, int64_t& before) {
    const double now = Ns(Duration(total - std::exchange(before, total))) / Ns(elapsed);
    share = std::lerp(share, now, std::min(4 * step, 1.0));
  };
  follow(logging_share_, logging_ns_, logging_planned_for_);
  follow(marking_share_, marking_ns_, marking_planned_for_);
  follow(waiting_share_, waiting_ns_, waiting_planned_for_);
  const double logging = logging_share_ * (1 - HiddenPartOfLogging());
  tight_ = logging > budget_ / 2;
  const double income = std::max((kSpent * budget_ * detail) - logging, kLeastForTiming * budget_);
  const int64_t balance = account_ns_;
  account_ns_ += std::clamp(FromNs(income * Ns(elapsed)).count(), -full_account_ns_ - balance,
                            full_account_ns_ - balance);
  const double fullness = 2 * Ns(Duration(account_ns_)) / Ns(Duration(full_account_ns_));

  const double for_marks = kForMarks * income;
  const double cost =
      Ns(Or(mark_cost_, kGuessedCost)) * static_cast<double>(std::max<size_t>(streams, 1));
  mark_period_ = std::max(FromNs(cost / for_marks), kShortestMarkPeriod);

  Share(std::max(income - marking_share_, income / 2) * std::clamp(fullness, 0.1, 2.0), fullness);
}

// Logging delays nothing if the GPU has other work meanwhile and the host then waits for it anyway.
double Controller::HiddenPartOfLogging() const {
  double all = 0;
  double queued = 0;
  for (const Cohort* cohort : active_) {
    all += cohort->rate;
    if (cohort->queued) queued += cohort->rate;
  }
  return all * logging_share_ > 0 ? std::min(queued / all, waiting_share_ / logging_share_) : 0;
}

// Each cohort gets samples in proportion to its need, but at most one for each launch. What those
// cannot use goes to the rest. What a cohort seems to need may be what it needed in a warm-up, on
// smaller data, so none goes long without a sample.
void Controller::Share(double affordable, double fullness) {
  std::ranges::sort(active_, {},
                    [](const Cohort* cohort) { return cohort->rate / NeedOf(*cohort); });
  double needs = 0;
  for (const Cohort* cohort : active_) needs += NeedOf(*cohort) * CostOf(*cohort);
  for (Cohort* cohort : active_) {
    const double need = NeedOf(*cohort) * CostOf(*cohort);
    const double for_all = cohort->rate * CostOf(*cohort);
    const double given = std::min(affordable * need / std::max(needs, need), for_all);
    affordable -= given;
    needs -= need;
    const double interval = given > 0 ? std::round(for_all / given) : UINT16_MAX;
    const uint64_t longest =
        fullness >= 0.5 ? cohort->longest_interval.load() : IntervalInDebt(*cohort);
    const auto planned = static_cast<uint64_t>(std::min(interval, static_cast<double>(longest)));
    cohort->set_interval(fullness > 0 ? planned : longest);
    cohort->planned = true;
  }
}

event::Spending Controller::TakeSpending() {
  const auto gain = [](const std::atomic<int64_t>& total, uint64_t& reported) {
    const auto now = static_cast<uint64_t>(total.load());
    return now - std::exchange(reported, now);
  };
  const auto logged = static_cast<double>(gain(logging_ns_, reported_.logging_ns));
  return {.active_ns = gain(active_ns_, reported_.active_ns),
          .logging_ns = static_cast<uint64_t>(logged * (1 - HiddenPartOfLogging())),
          .timing_ns = gain(timing_ns_, reported_.timing_ns),
          .setup_ns = gain(setup_ns_, reported_.setup_ns),
          .raised_ns = static_cast<uint64_t>(std::exchange(raised_, {}).count())};
}

}  // namespace gpurec::cuda::stamps
