#include <gtest/gtest.h>

#include "analysis/scene.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;
using event::HostState;
using testing::At;
using testing::Scene;

constexpr uint32_t kLauncher = 7;

// The GPU runs for 1 ms, is idle from then until `resumed`, and runs again.
void Stall(Scene& scene, Duration resumed, bool by_worker = false) {
  scene.From({"train.py:1:before"}).Kernel("a", 0ms, 0ms, 1ms).thread = kLauncher;
  model::GpuOp& next =
      scene.From({"train.py:9:after"}).Kernel("b", resumed, resumed, resumed + 1ms);
  next.thread = by_worker ? kLauncher + 1 : kLauncher;
  next.origin.inherited = by_worker;
}

// One for each 2 ms up to `end`, at the stack last chosen.
void Sample(Scene& scene, HostState state, Duration start, Duration end,
            uint32_t thread = kLauncher, bool inherited = false) {
  for (Duration at = start + 2ms; at <= end; at += 2ms) {
    scene.builder().Add(model::HostSample{.process = scene.process(),
                                          .time = At(at),
                                          .length = 2ms,
                                          .stack = scene.origin().stack,
                                          .thread = thread,
                                          .state = state,
                                          .inherited = inherited});
  }
}

Duration IdleFor(Scene& scene, Charge charge) {
  return scene.summary().devices.front().whole.Sum(charge).total;
}

TEST(Samples, CutAGapByTheirStatesAndThePartsAddUp) {
  Scene scene;
  Stall(scene, 61ms);
  Sample(scene.From({"train.py:2:tidy"}), HostState::kCollecting, 0ms, 20ms);
  Sample(scene.From({"train.py:3:save"}), HostState::kFile, 20ms, 50ms);
  Sample(scene.From({"train.py:4:log"}), HostState::kRunning, 50ms, 60ms);
  EXPECT_EQ(IdleFor(scene, Charge::kCollecting), 19ms);
  EXPECT_EQ(IdleFor(scene, Charge::kFile), 30ms);
  EXPECT_EQ(IdleFor(scene, Charge::kHostGap), 11ms);
  EXPECT_EQ(scene.summary().devices.front().idle.total(), 60ms);
}

TEST(Samples, SayNothingOfTheTimeThatTheyDoNotCover) {
  Scene scene;
  Stall(scene, 100ms);
  Sample(scene.From({"train.py:3:save"}), HostState::kSleeping, 40ms, 50ms);
  EXPECT_EQ(IdleFor(scene, Charge::kWaiting), 10ms);
  EXPECT_EQ(IdleFor(scene, Charge::kHostGap), 89ms);
}

TEST(Samples, OfAnotherThreadAreNotBlamed) {
  Scene scene;
  Stall(scene, 50ms);
  Sample(scene.From({"train.py:5:prefetch"}), HostState::kLock, 0ms, 50ms, kLauncher + 2);
  EXPECT_EQ(IdleFor(scene, Charge::kHostGap), 49ms);
}

TEST(Samples, OfAWorkerAndOfTheThreadThatWaitsForItAreAsOne) {
  Scene scene;
  Stall(scene, 50ms, /*by_worker=*/true);
  Sample(scene.From({"train.py:2:tidy"}), HostState::kCollecting, 0ms, 30ms);
  Sample(scene.From({}), HostState::kGil, 30ms, 50ms, kLauncher + 1, /*inherited=*/true);
  EXPECT_EQ(IdleFor(scene, Charge::kCollecting), 29ms);
  EXPECT_EQ(IdleFor(scene, Charge::kGil), 20ms);
}

TEST(Samples, InALoaderAreOneWaitAtTheLineThatHasTheMost) {
  const std::string loader = "/site-packages/torch/utils/data/dataloader.py:700:__next__";
  Scene scene;
  Stall(scene, 50ms);
  Sample(scene.From({"train.py:8:main", loader}), HostState::kRunning, 0ms, 20ms);
  for (int index = 0; index < 3; ++index) {
    const std::string inside = "/site-packages/PIL/Image.py:" + std::to_string(index + 1) + ":open";
    Sample(scene.From({"train.py:8:main", loader, "train.py:3:decode", inside}), HostState::kFile,
           20ms + (index * 10ms), 30ms + (index * 10ms));
  }
  const Finding& first = scene.summary().findings.front();
  EXPECT_EQ(first.id, "data_loading");
  EXPECT_EQ(first.cost, 49ms);
  EXPECT_EQ(first.end - first.start, 49ms);
  EXPECT_TRUE(first.origin.starts_with("train.py:3 in decode")) << first.origin;
}

TEST(Samples, UnderALoopThatOnlyMentionsALoaderAreNotLoading) {
  Scene scene;
  Stall(scene, 50ms);
  Sample(scene.From({"train.py:8:train_on_loader", "train.py:3:save"}), HostState::kFile, 0ms,
         50ms);
  EXPECT_EQ(scene.summary().findings.front().id, "file_io");
}

TEST(Samples, AStallGoesAheadOfTheWaitThatExposesIt) {
  Scene scene;
  for (Duration at{}; at < 200ms; at += 10200us) {
    scene.Step(at);
    scene.From({"train.py:1:step"}).Kernel("a", at, at, at + 6ms).thread = kLauncher;
    scene.Call("cuStreamSynchronize", at + 10us, at + 6ms);
    Sample(scene.From({"train.py:2:tidy"}), HostState::kCollecting, at + 6ms, at + 8ms);
    Sample(scene, HostState::kCollecting, at + 8ms, at + 10ms);
    scene.From({"train.py:3:log"}).Kernel("b", at + 10ms, at + 10ms, at + 10010us).thread =
        kLauncher;
  }
  const std::vector<Finding>& findings = scene.summary().findings;
  ASSERT_GE(findings.size(), 2U);
  EXPECT_EQ(findings[0].id, "garbage_collection");
  EXPECT_EQ(findings[1].id, "sync");
  EXPECT_GT(findings[1].gain, findings[0].gain);
}

TEST(Samples, AnAutotunersLaunchesHideNoSteps) {
  Scene scene;
  Duration at{};
  for (int step = 0; step < 20; ++step) {
    scene.From(
        {"train.py:1:step", "/site-packages/triton/runtime/autotuner.py:1:Autotuner._bench"});
    if (step % 10 == 3) at = testing::Spell(scene, std::string(400, 't'), at);
    at = testing::Spell(scene.From({"train.py:1:step"}), "abcdefghij", at);
  }
  EXPECT_EQ(scene.summary().steps.count, 20U);
}

}  // namespace
}  // namespace gpurec::analysis
