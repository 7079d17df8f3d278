#include <gmock/gmock.h>

#include "support/harness.h"

namespace gpurec::model {
namespace {

using namespace std::chrono_literals;
using testing::At;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using testing::Tables;

// The trace of a CUDA program with one graph, whose nodes start 10 µs apart and take 5 µs.
class Program {
 public:
  explicit Program(uint32_t nodes) : nodes_(nodes) {
    builder_.Add(event::Name{.id = kNode, .text = "node"})
        .Add(event::Name{.id = kWait, .text = "cuStreamSynchronize"});
  }

  Program& Launch(Duration at, uint16_t weight = 0) {
    Begin(at, weight, event::Outcome::kOk);
    timed_ = event::LaunchId{launches_};
    return *this;
  }

  Program& LaunchUntimed(Duration at) {
    Begin(at, 0, event::Outcome::kUnsampled);
    return *this;
  }

  Program& Pause(Duration at) {
    builder_.Add(event::Gap{.start = At(at), .kind = event::GapKind::kPaused});
    return *this;
  }

  Program& Wait(Duration start, Duration end, event::StreamId stream = kStream) {
    builder_.Add(event::Call{.time = At(start), .call = kWait, .stream = stream})
        .Add(event::CallEnd{.time = At(end), .outcome = event::Outcome::kOk});
    return *this;
  }

  // The results of the last timed launch, whose ends are `late`.
  Program& Report(Duration start, Duration late, bool as_branches = false) {
    for (uint32_t node = 0; node < nodes_; ++node) {
      event::Kernel kernel;
      kernel.start = At(start + (node * 10us));
      kernel.end = kernel.start + 5us + late;
      kernel.launch = timed_;
      kernel.name = kNode;
      kernel.device = kDevice;
      kernel.stream = as_branches ? event::StreamId{10 + node} : kStream;
      kernel.graph = 1;
      kernel.state = event::OpState::kDone;
      builder_.Add(kernel);
    }
    return *this;
  }

  Tables Build() { return builder_.Exit().Build(); }

 private:
  static constexpr event::NameId kNode{100};
  static constexpr event::NameId kWait{101};
  static constexpr event::DeviceId kDevice{1};
  static constexpr event::StreamId kStream{1};

  void Begin(Duration at, uint16_t weight, event::Outcome outcome) {
    builder_
        .Add(event::Launch{.time = At(at),
                           .id = event::LaunchId{++launches_},
                           .name = kNode,
                           .device = kDevice,
                           .stream = kStream,
                           .ops = nodes_,
                           .kind = OpKind::kGraph,
                           .ordering = event::Ordering::kInOrder,
                           .weight = weight,
                           .sample = weight != 0 ? launches_ : 0})
        .Add(event::CallEnd{.time = At(at + 1us), .outcome = outcome});
  }

  testing::TraceBuilder builder_;
  uint32_t nodes_;
  uint32_t launches_ = 0;
  event::LaunchId timed_{};
};

TEST(TimeAudit, SetsAsideWorkThatOutlastsAWaitForItsStream) {
  const Tables t = Program(1).Launch(0us).Wait(2us, 30us).Report(10us, 5ms).Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("node untimed", 1)));
  EXPECT_THAT(t.summary.notes, ElementsAre(HasSubstr("1 GPU operation of process 4711 cannot")));
}

TEST(TimeAudit, LetsNoFalseStartMoveTheDevicesClock) {
  Program program(1);
  program.Launch(1s).Wait(1001ms, 1002ms).Report(0s, 1s);
  const Tables t = program.Launch(2s).Report(2s + 10us, 0us).Build();
  EXPECT_EQ(t.ops()[1].start, At(2s + 10us));
  EXPECT_EQ(t.catalog.devices[0].clock_error, std::nullopt);
}

// As CUPTI 13.0 did on an H100: one start of 7.8 s ago among true times, with the right end.
TEST(TimeAudit, SetsAsideAStartLongBeforeItsLaunchAlthoughNobodyWaited) {
  Program program(1);
  program.Launch(8s).Report(8s + 10us, 0us).Launch(9s).Report(1200ms, 7800ms + 10us);
  const Tables t = program.Launch(10s).Report(10s + 10us, 0us).Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("node done", 2), Pair("node untimed", 1)));
  EXPECT_EQ(t.ops()[2].start, At(10s + 10us));
  EXPECT_EQ(t.summary.kernels.at(0).longest, 5us);
  EXPECT_THAT(t.summary.notes, ElementsAre(HasSubstr("their start long before their launch")));
}

TEST(TimeAudit, MovesAClockThatIsALittleBehind) {
  const Tables t = Program(1).Launch(1s).Report(998ms, 50ms).Build();
  EXPECT_EQ(t.ops()[0].start, At(1s));
  EXPECT_EQ(t.catalog.devices[0].clock_error, 2ms);
}

TEST(TimeAudit, StillKnowsTheIdleTimeOfGraphsIfFewOfTheirNodesAreSetAside) {
  Program program(20);
  program.Launch(1ms).Report(1010us, 0us).Launch(2ms).Report(2010us, 0us);
  const Tables t = program.Launch(3ms).Wait(3002us, 3220us).Report(3010us, 5ms).Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("node done", 40), Pair("node untimed", 20)));
  EXPECT_TRUE(t.summary.knows_idle);
}

TEST(TimeAudit, KeepsWorkThatOutlastsAWaitForAnotherStreamOrAnEarlierWait) {
  Program program(1);
  program.Wait(0us, 1us).Launch(2us).Wait(4us, 30us, event::StreamId{2}).Report(10us, 5ms);
  EXPECT_THAT(program.Build().Tally(), ElementsAre(Pair("node done", 1)));
}

TEST(TimeAudit, KeepsTheTimesOfADeviceWhoseClockIsAhead) {
  const Tables t =
      Program(20).Launch(0us).Wait(2us, 220us).LaunchUntimed(230us).Report(3ms, 0us).Build();
  EXPECT_EQ(t.Tally().at("node done"), 20);
}

TEST(TimeAudit, SetsAsideAReplayWhoseEndsALaterOneWroteAlthoughNobodyWaited) {
  EXPECT_EQ(Program(20)
                .Launch(0us)
                .LaunchUntimed(2us)
                .Report(10us, 200us)
                .Build()
                .Tally()
                .at("node untimed"),
            20);
  EXPECT_THAT(Program(20).Launch(0us).Pause(2us).Report(10us, 200us).Build().Tally(),
              ElementsAre(Pair("node untimed", 20)));
}

TEST(TimeAudit, KeepsBranchesAndEarlyLaunchesThatOverlap) {
  const auto done = [](Duration late, bool as_branches) {
    Program program(20);
    program.Launch(0us).LaunchUntimed(2us).Report(10us, late, as_branches);
    return program.Build().Tally().at("node done");
  };
  EXPECT_EQ(done(200us, true), 20);
  EXPECT_EQ(done(20us, false), 20);
}

TEST(TimeAudit, TrueSamplesStandForFalseOnesInTheTotals) {
  Program program(20);
  program.Launch(0ms, 1).Report(10us, 0us);
  const Tables t = program.Launch(1ms, 9).LaunchUntimed(2ms).Report(1010us, 5ms).Build();
  ASSERT_EQ(t.summary.kernels.size(), 1);
  EXPECT_EQ(t.summary.kernels[0].count, 200);
  EXPECT_EQ(t.summary.kernels[0].total, 1ms);
  EXPECT_TRUE(t.summary.estimated);
}

TEST(TimeAudit, TrueSamplesThatDisagreeWidenTheError) {
  Program program(1);
  program.Launch(0ms, 1).Report(10us, 0us).Launch(1ms, 1).Report(1010us, 100us);
  program.Launch(2ms, 10).Wait(2002us, 2030us).LaunchUntimed(3ms).Report(2010us, 5ms);
  const analysis::Totals kernel = program.Build().summary.kernels.at(0);
  EXPECT_EQ(kernel.total, 12 * 55us);
  EXPECT_EQ(kernel.error, 500us);
}

TEST(TimeAudit, GivesNoTotalFromFalseSamplesAlone) {
  const Tables t = Program(20).Launch(1ms, 9).LaunchUntimed(2ms).Report(1010us, 5ms).Build();
  EXPECT_TRUE(t.summary.kernels.empty());
}

}  // namespace
}  // namespace gpurec::model
