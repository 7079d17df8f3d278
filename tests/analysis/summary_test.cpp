#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bitset>

#include "analysis/scene.h"
#include "trace/event/cost.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;
using event::OpKind;
using testing::At;
using testing::Scene;
using testing::Spell;
using testing::TraceBuilder;

TEST(Summary, CountsOverlappingWorkOnceAndByClass) {
  const auto trace = TraceBuilder()
                         .Kernel("gemm", 0us, 10us)
                         .Kernel("gemm", 5us, 12us)
                         .Kernel("NCCL_AllReduce", 8us, 20us)
                         .Transfer(OpKind::kCopy, 18us, 23us)
                         .Kernel("MEMORY_COPY_HtoD", 30us, 31us)
                         .Transfer(OpKind::kFill, 38us, 40us)

                         .Build();
  const DeviceSummary& device = trace.summary.devices.at(0);
  EXPECT_EQ(device.kernels, 4);
  EXPECT_EQ(device.kernel_time, 30us);
  EXPECT_EQ(device.span, 40us);
  EXPECT_EQ(device.times.busy, 26us);
  EXPECT_EQ(device.times.compute, 14us);
  EXPECT_EQ(device.times.comm, 12us);
  EXPECT_EQ(device.times.exposed_comm(), 8us);
  EXPECT_EQ(device.times.exposed_copy(), 4us);
  EXPECT_EQ(trace.summary.kernels.at(0).name->text, "gemm");
}

TEST(Summary, CountsAGraphThatWasTimedAsAWholeAsOneKernel) {
  const auto trace =
      TraceBuilder().Transfer(OpKind::kGraph, 0us, 90us).Kernel("pick", 95us, 100us).Build();
  const DeviceSummary& device = trace.summary.devices.at(0);
  EXPECT_EQ(std::tuple(device.kernels, device.times.busy, device.untimed),
            std::tuple(2U, 95us, 0us));
}

TEST(Summary, IsExactWhenALongKernelReportsAfterAllThatItSpans) {
  TraceBuilder builder;
  builder.OnStream(2).Launch("persistent", 0us).OnStream(1);
  for (auto at = 1ms; at < 20s; at += 1ms) {
    builder.Kernel("short", at, at + 1us);
    if (at % 1s == 0s) builder.EndChunk();
  }
  const auto trace = builder.Kernel("persistent", 0us, 21s).Exit().Build();
  EXPECT_EQ(trace.summary.devices.at(0).times.busy, 21s);
  EXPECT_TRUE(trace.summary.notes.empty());
}

TEST(Summary, SaysWhenWorkCameAfterItsTimeWasSettled) {
  Scene scene;
  for (auto at = 1ms; at < 140s; at += 1ms) scene.Kernel("short", at, at, at + 1us);
  scene.builder().Settle(At(100s));
  scene.Kernel("late", 0s, 0s, 1s);
  EXPECT_NE(scene.summary().notes.at(0).find("lower bounds"), std::string::npos);
}

TEST(Summary, TakesTheUsersWordForWhatIsCommunication) {
  Scene scene({.comm_patterns = {"dispatch"}});
  scene.Kernel("ep_Dispatch", 0us, 0us, 5us);
  EXPECT_EQ(scene.summary().devices.at(0).times.comm, 5us);
}

RC_GTEST_PROP(Summary, AgreesWithMarkingEveryNanosecondAndIdleIsTheRest,
              (const std::vector<std::tuple<uint8_t, uint8_t, uint8_t>>& work)) {
  RC_PRE(!work.empty());
  Scene scene;
  std::array<std::bitset<512>, 3> marked;
  for (const auto& [start, length, choice] : work) {
    const size_t end = start + (length % 32U);
    const Duration launched(start - (choice / 8));
    scene.OnStream(choice % 2U)
        .Kernel(std::array{"gemm", "nccl", "MEMORY_COPY_"}[choice % 3U], launched, Duration(start),
                Duration(end));
    if (choice % 5 == 0) scene.Call("cuCtxSynchronize", launched - Duration(length), launched);
    if (choice % 7 == 0) scene.Step(Duration(length));
    for (size_t ns = start; ns < end; ++ns) marked[choice % 3U].set(ns);
  }
  const auto [compute, comm, copy] = marked;
  const DeviceSummary& device = scene.summary().devices.at(0);
  const BusyTimes& times = device.times;
  RC_ASSERT(times.busy == Duration((compute | comm | copy).count()));
  RC_ASSERT(times.compute == Duration(compute.count()));
  RC_ASSERT(times.comm == Duration(comm.count()));
  RC_ASSERT(times.exposed_comm() == Duration((comm & ~compute).count()));
  RC_ASSERT(times.exposed_copy() == Duration((copy & ~compute & ~comm).count()));
  RC_ASSERT(times.busy + device.idle.total() == device.span);
}

// ---- Idle time.

IdleTimes IdleOf(Scene& scene) { return scene.summary().devices.at(0).idle; }

TEST(Idle, BlamesTheHostWhenTheNextLaunchCameLate) {
  const auto trace =
      TraceBuilder().Kernel("a", 0us, 10us).Launch("b", 24us).Kernel("b", 25us, 30us).Build();
  const IdleTimes& idle = trace.summary.devices.at(0).idle;
  // CUPTI's callbacks, for a launch that comes 24 µs after the last.
  EXPECT_EQ(std::tuple(idle.host_late, idle.recorder), std::tuple(15us - 4080ns, 4080ns));
}

TEST(Idle, TellsQueuedWorkFromAnotherStreamAndFromAnUnknownLaunch) {
  Scene scene;
  scene.Kernel("a", 0us, 5us, 10us);
  scene.Kernel("b", 1us, 11us, 20us);
  scene.OnStream(2).Kernel("c", 2us, 22us, 30us);
  scene.Kernel("d", 0us, 34us, 40us).call = 0;
  const IdleTimes idle = IdleOf(scene);
  EXPECT_EQ(std::tuple(idle.queued, idle.other_stream, idle.unexplained, idle.total()),
            std::tuple(1us, 2us, 4us, 7us));
}

TEST(Idle, BlamesASynchronizeOnlyForTheTimeInIt) {
  Scene scene;
  scene.Kernel("a", 0us, 0us, 100us);
  scene.Call("cudaStreamSynchronize", 5us, 104us);
  scene.Kernel("b", 120us, 125us, 200us);
  scene.Call("cudaStreamSynchronize", 130us, 203us);
  scene.Kernel("c", 9000us, 9003us, 9100us);
  EXPECT_EQ(IdleOf(scene).host_blocked, 4us + 3us);
  EXPECT_EQ(IdleOf(scene).host_late, 21us + 8800us);
}

TEST(Idle, DoesNotBlameAWaitThatTheLaunchDidNotWaitFor) {
  Scene scene;
  scene.Kernel("a", 0us, 0us, 100us);
  scene.Call("cudaEventSynchronize", 5us, 190us);
  scene.Kernel("b", 150us, 155us, 200us);
  EXPECT_EQ(IdleOf(scene).host_late, 55us);
}

TEST(Idle, NeverCountsTimeInWhichWorkWasNotTimed) {
  Scene scene;
  scene.Kernel("a", 0ms, 0ms, 1ms);
  scene.Kernel("queued before the pause", 1us, 3ms, 4ms);
  scene.builder().Add(model::Gap{scene.process(), At(2us), At(50ms), event::GapKind::kPaused});
  scene.Kernel("b", 60ms, 60ms, 61ms);
  scene.Kernel("c", 62ms, 0ms, 0ms).state = model::OpState::kUnsampled;
  scene.Kernel("d", 70ms, 70ms, 71ms);
  EXPECT_EQ(scene.summary().devices.at(0).untimed, 56ms + 9ms);
  EXPECT_EQ(IdleOf(scene).total(), 2ms);
}

TEST(Summary, SaysThatAnEmptyRecordingWasPaused) {
  Scene scene;
  scene.builder().Add(model::Gap{scene.process(), At(0s), At(1s), event::GapKind::kPaused});
  EXPECT_NE(scene.summary().why_empty.find("paused throughout"), std::string::npos);
}

// ---- Estimates.

TEST(Estimate, ScalesSamplesAndStatesTheirErrorAndTheRecordersCost) {
  Scene scene;
  scene.builder().catalog().runs[0].budget_ppm = 1000;
  for (uint32_t launch = 0; launch <= 20; ++launch) {
    const Duration at = (launch + 1) * 1ms;
    model::GpuOp& op = scene.Kernel("a", at, at, at + (launch == 10 ? 300us : 200us));
    op.state = launch % 10 == 0 ? model::OpState::kDone : model::OpState::kUnsampled;
    op.sample = 1 + (launch / 10);
    op.weight = launch == 0 ? 1 : 10;
  }
  const Summary& summary = scene.summary();
  const Totals& kernel = summary.kernels.at(0);
  EXPECT_EQ(std::tuple(summary.estimated, summary.unsampled, kernel.count, kernel.total),
            std::tuple(true, 18U, 21U, 5200us));
  EXPECT_EQ(kernel.error, Scaled(200us, std::sqrt(90)));
  EXPECT_EQ(summary.devices.at(0).idle.total(), 0us);
  EXPECT_TRUE(summary.untimed.empty());
  // Each kernel ran as soon as it was launched, so the GPU waited for all that the host did.
  const RecorderCost cost = summary.recorder_cost.value_or(RecorderCost());
  EXPECT_EQ(cost.time,
            (3 * event::cost::kTimedLaunch.cold) + (18 * event::cost::kUnsampledLaunch.cold));
  EXPECT_TRUE(cost.over_budget());
}

TEST(Estimate, ChargesLessForLaunchesThatFollowEachOtherClosely) {
  constexpr Duration kApart = event::cost::kCoolingTime / 4;
  Scene scene;
  // Only the first of each burst is cold, however long the rest before it.
  for (int launch = 0; launch < 100; ++launch) {
    const Duration at = ((1 + (launch / 50)) * 1s) + (launch * kApart);
    scene.Kernel("a", at, at, at + kApart);
  }
  const auto [warm, cold] = event::cost::kTimedLaunch;
  EXPECT_EQ(scene.summary().recorder_cost.value_or(RecorderCost()).time,
            (2 * cold) + (98 * (warm + ((cold - warm) / 4))));
}

TEST(Estimate, LeavesOutTheHostsCostsWhileWorkIsQueued) {
  Scene scene;
  scene.builder().catalog().runs[0].budget_ppm = 2000;
  for (int launch = 1; launch <= 3; ++launch) {
    scene.Kernel("a", launch * 10us, launch * 1ms, (launch + 1) * 1ms);
  }
  const RecorderCost cost = scene.summary().recorder_cost.value_or(RecorderCost());
  EXPECT_EQ(cost.time, 3 * event::cost::kTimedOp);
  EXPECT_FALSE(cost.over_budget());
}

TEST(Estimate, CountsTheCallsOfReplaysOnlyIfTheGpuWaitedForThem) {
  const auto cost_with_lag = [](Duration lag) {
    Replays replays;
    for (model::Id call = 1; call <= 10; ++call) {
      replays.AddCall(event::cost::kPlainReplay + 150us, true);
      replays.AddCall(70us, false);
      model::GpuOp node;
      node.call = call;
      node.launched = Time(call * 1ms);
      for (int index = 0; index < 100; ++index) {
        node.start = node.launched + lag + (index * 4us);
        replays.AddNode(node);
      }
    }
    return Duration(std::llround(replays.Cost().first));
  };
  EXPECT_EQ(cost_with_lag(150us), 10 * (150us + (100 * event::cost::kUnsampledNode)));
  EXPECT_EQ(cost_with_lag(5ms), 1000 * event::cost::kTimedNode);
}

TEST(Estimate, AddsThePastThatAFlightHasDropped) {
  Scene scene;
  model::Catalog& catalog = scene.builder().catalog();
  catalog.runs[0].kept_from = At(1s);
  catalog.earlier_kernels = {{.name = scene.Name("a"), .count = 9, .total = 90us},
                             {.name = scene.Name("init"), .count = 1, .total = 5us}};
  Spell(scene, "a", 1s);
  const std::vector<Totals>& all = scene.summary().whole_run_kernels;
  EXPECT_EQ(std::tuple(all.size(), all.at(0).count, all[0].total), std::tuple(2U, 10U, 100us));
  EXPECT_EQ(scene.summary().kernels.at(0).count, 1);
}

// ---- Origins.

class Origins : public ::testing::Test {
 protected:
  Origins() {
    scene_.From({"train.py:3:main", "train.py:10:step", "/site-packages/nn.py:7:linear"},
                {"step#1", "forward", "aten::linear", "aten::addmm"});
    scene_.Kernel("gemm", 0us, 0us, 40us);
    scene_.Kernel("gemm", 0us, 40us, 60us).graph = 1;
    scene_.From({"train.py:3:main", "train.py:11:step"}, {"step#2"});
    scene_.Kernel("gemm", 0us, 60us, 90us).origin.inherited = true;
    scene_.From({}).Kernel("stray", 0us, 90us, 100us);
    scene_.Zone("forward", 0us, 7us);
  }

  std::vector<Share> By(const BreakdownOptions& options) {
    return BreakDown(scene_.summary().work.entries, scene_.summary().host_zones, options);
  }

  std::string Table(const BreakdownOptions& options) {
    std::string text;
    for (const Share& row : By(options))
      text += row.name + "=" + std::to_string(row.total / 1us) + ";";
    return text;
  }

  Scene scene_;
};

TEST_F(Origins, ALineIsTheInnermostOfTheUsersOwn) {
  EXPECT_EQ(Table({Grouping::kLine}), "train.py:10 in step=60;train.py:11 in step=30;=10;");
  EXPECT_EQ(Table({Grouping::kFunction}), "train.py in step=90;=10;");
  EXPECT_EQ(Table({.by = Grouping::kLine, .libraries = true}),
            "/site-packages/nn.py:7 in linear=60;train.py:11 in step=30;=10;");
}

TEST_F(Origins, ZonesHaveTheTimeOfAllInThemAndAnOperatorOnlyItsOwn) {
  EXPECT_EQ(Table({Grouping::kZone}), "step=90;forward=60;=10;");
  EXPECT_EQ(By({Grouping::kZone})[0].self, 30us);
  EXPECT_EQ(By({Grouping::kZone})[1].host_time, 7us);
  EXPECT_EQ(scene_.summary().host_zones.at(0).gpu_time, 60us);
  EXPECT_EQ(Table({Grouping::kOperator}), "aten::addmm=60;=40;");
}

TEST_F(Origins, SayHowTheyAreKnown) {
  const Share& known = scene_.summary().with_origin;
  EXPECT_EQ(std::tuple(known.total, known.inherited, known.uncertain),
            std::tuple(90us, 30us, 20us));
}

// ---- Narrowing.

TEST(Narrow, KeepsWhatOverlapsAndNothingThatOnlyTouches) {
  Scene scene({}, {.from = 20us, .to = 40us, .ranks = {{1, 1}}});
  Spell(scene, "zzzzzz", 0us);
  Spell(scene.OnRank(1), "abcdef", 0us);
  scene.Zone("round all", 0us, 1s);
  scene.Zone("before", 0us, 20us);
  EXPECT_EQ(scene.summary().devices.size(), 1);
  EXPECT_EQ(scene.summary().devices.at(0).start, At(20us));
  EXPECT_EQ(scene.summary().devices.at(0).kernels, 2);
  EXPECT_EQ(scene.summary().host_zones.size(), 1);
}

TEST(Narrow, ReadsRanges) {
  EXPECT_EQ(ParseRange("7-").value_or(Range()).last, UINT64_MAX);
  for (const char* bad : {"", "-", "-3", "5-2", "1-2-3", "x"}) EXPECT_FALSE(ParseRange(bad)) << bad;
}

}  // namespace
}  // namespace gpurec::analysis
