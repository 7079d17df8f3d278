#include "record/sources/common/sampler.h"

#include <gtest/gtest.h>

#include <array>

#include "trace/event/cost.h"

namespace gpurec::sources {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kOnePercent = 10'000;

struct Replays {
  // Returns what timing them cost, as a share of their time.
  double Run(int count, uint32_t ops, Duration period) {
    Duration cost{};
    for (int done = 0; done < count; ++done) {
      const Sampler::Choice choice = sampler.Choose(true, ops, now += period);
      if (!choice.timed) continue;
      const Duration one = ops * event::cost::kTimedOp;
      cost += choice.weight > 1 ? (2 * one) + event::cost::kSample : one;
      by_phase[static_cast<size_t>(done) % by_phase.size()] += choice.weight;
    }
    return std::chrono::duration<double>(cost) / (count * period);
  }

  Sampler sampler{&kOnePercent, 1};
  Time now;
  std::array<double, 4> by_phase{};
};

TEST(Sampler, TimesEverythingWithNoBudget) {
  constexpr uint32_t kNone = 0;
  const Sampler::Choice choice = Sampler(&kNone, 1).Choose(true, 1000, Time(1s));
  EXPECT_TRUE(choice.timed && choice.sample == 0 && choice.weight == 0);
}

TEST(Sampler, SpendsMostOfItsBudgetAndNoMore) {
  const double share = Replays().Run(100'000, 132, 500us);
  EXPECT_GT(share, 0.005);
  EXPECT_LT(share, 0.01);
}

TEST(Sampler, OpensUpAndBacksOffAsTheWorkChanges) {
  Replays replays;
  replays.Run(10'000, 132, 500us);
  replays.Run(200, 10, 30ms);
  replays.by_phase = {};
  replays.Run(400, 10, 30ms);
  EXPECT_EQ(replays.by_phase, (std::array<double, 4>{100, 100, 100, 100}));
  EXPECT_LT(replays.Run(20'000, 1000, 1ms), 0.01);
}

// One replay in 64 is timed here, so a fixed choice would see only one phase of the four.
TEST(Sampler, DoesNotLockOntoTheProgramsPeriod) {
  Replays replays;
  replays.Run(400'000, 90, 500us);
  for (const double estimate : replays.by_phase) EXPECT_NEAR(estimate, 100'000, 5000);
}

TEST(Sampler, KeepsEagerLaunchesTogetherInStretches) {
  Sampler sampler(&kOnePercent, 1);
  uint64_t estimate = 0;
  Sampler::Choice last;
  for (int launch = 1; launch <= 1'000'000; ++launch) {
    last = sampler.Choose(false, 1, Time(1s + (launch * 20us)));
    estimate += last.timed ? last.weight : 0U;
  }
  EXPECT_EQ(last.sample, 1000);
  EXPECT_NEAR(static_cast<double>(estimate), 1e6, 1000.0 * last.weight);
}

}  // namespace
}  // namespace gpurec::sources
