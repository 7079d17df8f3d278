#include <gmock/gmock.h>

#include "read/replay/range_names.h"
#include "support/harness.h"
#include "trace/format/open_work.h"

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

TEST(Replay, JoinsKernelsThatTheDeviceLaunchedToTheirParentsLaunch) {
  TraceBuilder builder;
  builder.Launch("parent", 0us).Launch("other", 1us);
  builder.Kernel("parent", 2us, 9us).Kernel("other", 9us, 10us).Kernel("parent", 3us, 4us);
  const Tables t = builder.Kernel("orphan", 5us, 6us).Exit().Build();
  EXPECT_THAT(t.Tally(),
              ElementsAre(Pair("orphan done", 1), Pair("other done", 1), Pair("parent done", 2)));
  EXPECT_EQ(t.ops()[2].call, t.calls()[0].id);
  EXPECT_EQ(t.summary.lost, 0);
}

TEST(Replay, CountsLateMigrationsApartFromTheGpusTime) {
  constexpr int kKernels = 200'000;  // Enough that the first are settled long before the end.
  constexpr event::NameId kName{100};
  TraceBuilder builder;
  builder.Add(event::Name{.id = kName, .text = "Migration HtoD"});
  for (int index = 0; index < kKernels; ++index) {
    builder.Launch("a", index * 100us).Kernel("a", (index * 100us) + 5us, (index * 100us) + 55us);
    if (index % 10'000 == 0) builder.EndChunk();
  }
  for (const Duration start : {2s + 60us, 1s + 60us}) {
    event::Transfer migration{.bytes = 4096,
                              .kind = OpKind::kCopy,
                              .source = Memory::kHost,
                              .destination = Memory::kDevice};
    migration.start = At(start);
    migration.end = At(start + 20us);
    migration.name = kName;
    migration.device = event::DeviceId{1};
    migration.state = OpState::kDone;
    builder.Add(migration);
  }
  const Tables t = builder.Exit().Build();
  ASSERT_EQ(t.summary.transfers.size(), 1);
  EXPECT_EQ(t.summary.transfers[0].total, 40us);
  EXPECT_EQ(t.summary.transfers[0].bytes, 8192);
  EXPECT_EQ(t.summary.all_work.total, kKernels * 50us);
  EXPECT_EQ(t.summary.lost, 0);
  EXPECT_THAT(t.summary.notes, ElementsAre());
}

TEST(Replay, KeepsTheEventOfACallThatACheckpointRestates) {
  TraceBuilder builder(1);
  builder.Add(event::Call{.time = At(1us), .event = 0xe7e27});
  for (int index = 1; index < 200; ++index)
    builder.Kernel("a", index * 1ms, index * 1ms).EndChunk();
  Bytes bytes = builder.Add(event::CallEnd{.time = At(1s)}).bytes();
  const auto chunks = testing::ChunksOf(bytes);
  const auto last = std::ranges::find(chunks.rbegin(), chunks.rend(), format::ChunkType::kSegment,
                                      [](const auto& chunk) { return chunk.second.type; });
  ASSERT_GT(last->first, chunks.front().first);
  bytes.erase(bytes.begin() + static_cast<ptrdiff_t>(chunks.front().first),
              bytes.begin() + static_cast<ptrdiff_t>(last->first));
  EXPECT_EQ(testing::Read(bytes).calls().at(0).event, 0xe7e27);
}

TEST(Replay, NamesARangeWithArgumentsByItsOperation) {
  EXPECT_EQ(OperationOfRange("Thunk:#name=vmap(f,g)/dot,hlo_op=dot.1,id=7#"),
            "Thunk: vmap(f,g)/dot");
  EXPECT_EQ(OperationOfRange("Thunk:#name=,hlo_op=dot.1#"), "Thunk: dot.1");
  EXPECT_EQ(OperationOfRange("XlaModule:#hlo_module=jit_f,program_id=3#"), "XlaModule: jit_f");
  EXPECT_EQ(OperationOfRange("XlaPass:#name=dce,module=jit_f#"), "XlaPass");
  for (const char* name : {"ProfilerStep#3", "a:#", "a:#b#", ":#b=c#", "a=b#"}) {
    EXPECT_EQ(OperationOfRange(name), std::nullopt) << name;
  }
}

TEST(Replay, GivesEveryLaunchARowPastItsLimitOnPendingOnes) {
  constexpr int kLaunches = format::OpenWork::kMaxPendingLaunches + 10;
  TraceBuilder builder;
  builder.Queue("a", kLaunches);
  EXPECT_THAT(builder.Build().Tally(), ElementsAre(Pair("a unfinished", kLaunches)));
}

}  // namespace
}  // namespace gpurec::model
