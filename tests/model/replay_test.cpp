#include <gmock/gmock.h>

#include "format/open_work.h"
#include "support/harness.h"

namespace gpurec::model {
namespace {

using namespace std::chrono_literals;
using testing::At;
using ::testing::ElementsAre;
using ::testing::Pair;
using testing::Tables;
using testing::TraceBuilder;

constexpr uint32_t kUncounted = event::Launch::kUncounted;

TEST(Replay, JoinsAKernelToItsLaunchAcrossChunks) {
  const Tables t =
      TraceBuilder().Launch("a", 0us).Launch("b", 2us).EndChunk().Kernel("b", 5us, 9us).Build();
  EXPECT_EQ(t.ops()[0].call, t.calls()[1].id);
  EXPECT_EQ(t.calls()[1].start, At(2us));
  EXPECT_EQ(t.calls()[1].end, At(3us));
}

TEST(Replay, KeepsAKernelThatHasNoLaunch) {
  const Tables t = TraceBuilder().Kernel("a", 0us, 1us).Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("a done", 1)));
  EXPECT_EQ(t.ops()[0].call, 0);
}

TEST(Replay, CallsALaunchUnfinishedWhileOnlyOtherStreamsGoOn) {
  const Tables t = TraceBuilder()
                       .Launch("a", 0us)
                       .OnStream(2)
                       .Launch("b", 2s)
                       .Kernel("b", 3s, 4s)
                       .Exit()
                       .Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("a unfinished", 1), Pair("b done", 1)));
  EXPECT_EQ(t.summary.lost, 0);
}

TEST(Replay, CallsALaunchLostOnceLaterWorkOnItsStreamHasEnded) {
  const Tables t =
      TraceBuilder().Launch("a", 0us).Launch("b", 2us).Kernel("b", 3us, 4us).Exit().Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("a lost", 1), Pair("b done", 1)));
  EXPECT_EQ(t.summary.lost, 1);
}

TEST(Replay, AllowsForResultsThatWereStillOnTheirWayAtAKill) {
  const Tables t = TraceBuilder().Launch("a", 0us).Launch("b", 2us).Kernel("b", 3us, 4us).Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("a unfinished", 1), Pair("b done", 1)));
}

TEST(Replay, CountsADroppedResultOnceAndNamesIt) {
  const event::Loss drop{.end = At(5us), .total = 1, .kind = event::LossKind::kOpRingFull};
  const Tables t =
      TraceBuilder().Launch("a", 0us).Add(drop).Add(drop).Launch("b", 9us).Exit().Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("a lost", 1), Pair("b unfinished", 1)));
  EXPECT_EQ(t.summary.lost, 1);
}

TEST(Replay, ShowsAHalfDoneGraphAsUnfinished) {
  const Tables t = TraceBuilder().Launch("g", 0us, 3).Kernel("g", 1us, 2us).Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("g done", 1), Pair("g unfinished", 1)));
  EXPECT_EQ(t.ops()[1].kind, OpKind::kGraph);
}

TEST(Replay, JoinsAnyNumberOfNodesToAnUncountedGraph) {
  TraceBuilder builder;
  builder.Launch("g", 0us, kUncounted)
      .Kernel("g", 1us, 2us)
      .Kernel("x", 2us, 3us)
      .Kernel("g", 3us, 4us);
  const Tables t = builder.Launch("h", 5us, kUncounted).Kernel("h", 6us, 7us).Exit().Build();
  EXPECT_THAT(t.Tally(), ElementsAre(Pair("g done", 2), Pair("h done", 1), Pair("x done", 1)));
  EXPECT_EQ(t.ops()[2].call, t.calls()[0].id);
}

TEST(Replay, MovesADeviceWhoseClockIsBehindAndStatesByHowMuch) {
  const Tables t = TraceBuilder()
                       .Launch("a", 10us)
                       .Kernel("a", 7us, 8us)
                       .Launch("b", 11us)
                       .Kernel("b", 9us, 12us)
                       .Build();
  EXPECT_EQ(t.ops()[0].start, At(10us));
  EXPECT_EQ(t.ops()[1].start, At(12us));
  EXPECT_EQ(t.ops()[1].end, At(15us));
  EXPECT_EQ(t.catalog.devices[0].clock_error, 3us);
}

TEST(Replay, GivesEveryLaunchARowPastItsLimitOnPendingOnes) {
  constexpr int kLaunches = format::OpenWork::kMaxPendingLaunches + 10;
  TraceBuilder builder;
  for (int index = 0; index < kLaunches; ++index) {
    builder.Launch("a", index * 1us);
    if (index % 10'000 == 0) builder.EndChunk();
  }
  EXPECT_THAT(builder.Build().Tally(), ElementsAre(Pair("a unfinished", kLaunches)));
}

}  // namespace
}  // namespace gpurec::model
