#include <gmock/gmock.h>

#include "support/harness.h"

namespace gpurec::model {
namespace {

using namespace std::chrono_literals;
using testing::At;

// A process under a budget, with one stream. Each kernel's name is its cohort.
class Budgeted {
 public:
  event::LaunchId Launch(const std::string& name, Duration at, uint8_t flags = 0,
                         uint16_t weight = 0) {
    const event::LaunchId id{++launches_};
    const event::NameId interned = trace.Intern(name);
    trace.Add(event::Launch{.time = At(at),
                            .id = id,
                            .name = interned,
                            .device = kDevice,
                            .stream = kStream,
                            .kind = event::OpKind::kKernel,
                            .ordering = event::Ordering::kInOrder,
                            .weight = weight,
                            .cohort = event::CohortId{static_cast<uint16_t>(interned)},
                            .flags = flags});
    trace.Add(event::CallEnd{
        .time = At(at), .outcome = weight != 0 ? event::Outcome::kOk : event::Outcome::kUnsampled});
    return id;
  }

  void Sample(const std::string& name, Duration at, Duration length, uint16_t weight = 1) {
    event::Kernel kernel;
    static_cast<event::Op&>(kernel) = {.start = At(at),
                                       .end = At(at + length),
                                       .launch = Launch(name, at, 0, weight),
                                       .name = trace.Intern(name),
                                       .device = kDevice,
                                       .stream = kStream,
                                       .state = OpState::kDone};
    trace.Add(kernel);
  }

  void Wait(Duration from, Duration until) {
    trace.Add(event::Call{
        .time = At(from), .call = trace.Intern("cuStreamSynchronize"), .stream = kStream});
    trace.Add(event::CallEnd{.time = At(until), .outcome = event::Outcome::kOk});
  }

  // One sample of 1 ms, then three launches of its like at 10 ms, and a wait for those.
  testing::Tables ThreeThatEndAt(Duration end) {
    Sample("a", 0ms, 1ms);
    for (int launch = 0; launch < 3; ++launch) Launch("a", 10ms);
    Wait(10ms, end);
    Sample("b", 30ms, 1ms);
    return trace.Exit().Build();
  }

  testing::TraceBuilder trace;

 private:
  static constexpr event::DeviceId kDevice{1};
  static constexpr event::StreamId kStream{1};

  uint64_t launches_ = 0;
};

TEST(Reckoning, GivesLaunchesTheirCohortsLength) {
  const testing::Tables tables = Budgeted().ThreeThatEndAt(13030us);
  const analysis::DeviceSummary& device = tables.summary.devices.front();
  EXPECT_EQ(device.kernels, 5);
  EXPECT_EQ(device.times.busy, 5ms);
  EXPECT_EQ(device.untimed, 0ms);
  EXPECT_EQ(device.idle.total(), 26ms);
}

TEST(Reckoning, PlacesNoWorkAfterTheWaitThatEndedIt) {
  EXPECT_EQ(Budgeted().ThreeThatEndAt(11500us).summary.devices.front().times.busy, 3500us);
}

TEST(Reckoning, CallsTimeThatItCannotExplainNeitherBusyNorIdle) {
  const testing::Tables tables = Budgeted().ThreeThatEndAt(20ms);
  const analysis::DeviceSummary& device = tables.summary.devices.front();
  EXPECT_EQ(device.times.busy, 5ms);
  EXPECT_EQ(device.untimed, 7ms);
  EXPECT_EQ(device.idle.total(), 19ms);
}

TEST(Reckoning, KernelsThatAreNeverTimedAreCountedAndLeaveABlindSpot) {
  Budgeted run;
  run.Sample("a", 0ms, 1ms);
  run.Launch("nccl", 5ms);
  run.Wait(5ms, 9ms);
  run.Sample("a", 10ms, 1ms);
  const testing::Tables tables = run.trace.Exit().Build();
  EXPECT_EQ(tables.summary.devices.front().kernels, 3);
  EXPECT_EQ(tables.summary.devices.front().untimed, 4ms);
  ASSERT_EQ(tables.summary.untimed.size(), 1);
  EXPECT_EQ(tables.summary.untimed.front().name->text, "nccl");
}

TEST(Reckoning, ATotalLeavesOutTheColdFirstSampleAndUsesLaterOnesForEarlierLaunches) {
  Budgeted run;
  run.Sample("a", 0ms, 900us);
  for (int launch = 1; launch < 1000; ++launch) {
    launch % 100 == 99 ? run.Sample("a", launch * 10ms, 100us, 100)
                       : static_cast<void>(run.Launch("a", launch * 10ms));
    run.trace.EndChunk();
  }
  const testing::Tables tables = run.trace.Exit().Build();
  const analysis::Totals& total = tables.summary.kernels.front();
  EXPECT_EQ(total.count, 1000);
  EXPECT_LT(abs(total.total - 100800us), 50us);
  EXPECT_GT(total.error, 3ms);
}

TEST(Reckoning, SamplesOfAWarmUpAloneLeaveATotalInDoubt) {
  Budgeted run;
  for (int launch = 0; launch < 20; ++launch) run.Sample("a", launch * 1ms, 100us);
  for (int launch = 20; launch < 1000; ++launch) run.Launch("a", launch * 1ms);
  const testing::Tables tables = run.trace.Exit().Build();
  const analysis::Totals& total = tables.summary.kernels.front();
  EXPECT_EQ(total.total, 100ms);
  EXPECT_GT(total.error, 95ms);
}

TEST(Reckoning, AWarmUpOnSmallDataMakesNoLaterWorkSeemIdle) {
  Budgeted run;
  for (int launch = 0; launch < 5; ++launch) run.Sample("a", launch * 1ms, 100us);
  run.Sample("a", 5ms, 1ms, 356);
  for (int launch = 0; launch < 100; ++launch) run.Launch("a", 6ms);
  run.Wait(6ms, 106ms);
  const testing::Tables tables = run.trace.Exit().Build();
  EXPECT_LT(abs(tables.summary.devices.front().times.busy - 100500us), 10us);
  EXPECT_EQ(tables.summary.devices.front().untimed, 0ms);
}

TEST(Reckoning, WhatLiesBetweenTheLastMarkPassedAndTheNextIsInDoubt) {
  Budgeted run;
  run.Launch("over", 1ms);
  const event::LaunchId passed = run.Launch("first", 2ms, event::Launch::kMarked);
  run.Launch("second", 3ms);
  run.Launch("behind", 4ms, event::Launch::kMarked);
  run.Launch("behind", 5ms);
  run.trace.Add(event::Progress{.launch = passed});
  // Long after the reading has stopped waiting for them.
  run.trace.Add(event::Mark{.time = At(60s)}).EndChunk();
  const testing::Tables tables = run.trace.Build();
  ASSERT_EQ(tables.catalog.doubts.size(), 1);
  const Doubt& doubt = tables.catalog.doubts.front();
  ASSERT_EQ(doubt.candidates.size(), 2);
  EXPECT_EQ(doubt.candidates.front().name->text, "first");
  EXPECT_TRUE(doubt.held_up && doubt.queued == 2);
  EXPECT_EQ(tables.ops().size(), 5);
}

}  // namespace
}  // namespace gpurec::model
