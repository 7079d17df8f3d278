#include <gmock/gmock.h>

#include "analysis/postmortem/postmortem.h"
#include "read/files/gpurec/trace_input.h"
#include "read/replay/backlog.h"
#include "support/harness.h"
#include "trace/format/encoder.h"

// What readers keep when there is too much, and what they say of the rest.
namespace gpurec::model {
namespace {

using namespace std::chrono_literals;
using analysis::Bound;
using testing::At;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TraceBuilder;

constexpr event::PoolId kPool{1};

// Reads as the receipt of `gpurec run` does, and forgets all that it can after each chunk.
struct SmallReading final : Consumer {
  SmallReading(TraceBuilder& trace, Allowance allowance)
      : builder(catalog, *this, allowance),
        source(testing::FileWith(trace.bytes()), files::TraceInput::Rings::kIgnore, builder,
               decoder) {
    while (source.Step()) {
      builder.Settle(source.Settled());
      std::set<const Process*> ended = source.replay().ListForgettable();
      summarizer.Forget(ended);
      examiner.Forget(catalog, ended);
      source.replay().Forget(ended);
    }
  }

  void OnRows(Batch batch) override {
    summarizer.OnRows(batch);
    examiner.OnRows(batch);
  }
  void OnSettled(Time time) override { summarizer.OnSettled(time); }

  analysis::Postmortem Finish() {
    source.Finish();
    builder.Flush();
    return examiner.Finish(catalog);
  }

  Catalog catalog;
  analysis::Summarizer summarizer{{.brief = true}};
  analysis::Examiner examiner;
  Builder builder;
  format::Decoder decoder;
  files::TraceInput source;
};

constexpr Allowance kAmple{.definition_bytes = kMiB, .live_allocations = 1 << 20};

void Allocate(TraceBuilder& trace, uint64_t first, uint64_t last) {
  trace.Add(event::Pool{.id = kPool, .device = event::DeviceId{1}});
  for (uint64_t id = first; id <= last; ++id) {
    trace.Add(
        event::Alloc{.time = At(1us), .id = event::AllocationId{id}, .bytes = 1, .pool = kPool});
  }
}

void Free(TraceBuilder& trace, uint64_t id, Duration at) {
  trace.Add(event::Free{.time = At(at), .id = event::AllocationId{id}});
}

void Fail(TraceBuilder& trace, Duration at) {
  trace.EndChunk().Add(event::AllocFailure{.time = At(at), .pool = kPool});
}

std::pair<uint64_t, Bound> HeldAtTheFailure(TraceBuilder& trace, Allowance allowance = kAmple) {
  const auto failure = SmallReading(trace, allowance).Finish().out_of_memory;
  if (!failure) return {};
  uint64_t bytes = 0;
  for (const analysis::Owner& owner : failure->owners) bytes += owner.bytes;
  return {bytes, failure->bound};
}

void FinishLaunch(TraceBuilder& trace, uint64_t launch, Duration start) {
  event::Kernel kernel;
  kernel.launch = event::LaunchId{launch};
  kernel.device = event::DeviceId{1};
  kernel.stream = event::StreamId{1};
  kernel.start = At(start);
  kernel.end = At(start + 1us);
  kernel.state = OpState::kDone;
  trace.Add(kernel);
}

TEST(Limits, ProcessesThatHaveEndedLeaveRoomForMore) {
  struct : Consumer {
    void OnRows(Batch /*batch*/) override {}
  } nobody;
  Catalog catalog;
  Builder builder(catalog, nobody);
  format::Decoder decoder;
  RunReplay replay(builder, decoder, "many");
  format::Encoder encoder;
  encoder.Add(event::ProcessEnd{.ending = event::Ending::kExit});
  format::Chunk chunk = encoder.Finish(format::ChunkType::kEvents, 1);
  for (; chunk.header.process <= RunReplay::kMaxLiveProcesses + 1; ++chunk.header.process) {
    replay.Feed(chunk);
  }
  replay.Finish();
  EXPECT_EQ(catalog.processes.size(), RunReplay::kMaxLiveProcesses + 1);
  EXPECT_TRUE(catalog.notes.empty());
}

TEST(Limits, AQueueTooDeepForMemoryIsJoinedAndSettledAsItRuns) {
  constexpr int kLaunches = format::OpenWork::kMaxPendingLaunches + 10;
  TraceBuilder trace;
  trace.Queue("a", kLaunches);
  for (uint64_t launch = 1; launch <= 10; ++launch) FinishLaunch(trace, launch, launch * 1s);

  SmallReading reading(trace, kAmple);
  EXPECT_EQ(reading.source.Settled(), At(8s + 1us));
  const std::vector<Awaited> awaited = reading.source.replay().ListAwaited();
  ASSERT_EQ(awaited.size(), 1);
  EXPECT_EQ(std::get<1>(awaited[0]), 10) << "a queue that moves must not look hung";
  const analysis::StreamState stream = reading.Finish().processes.at(0).streams.at(0);
  EXPECT_EQ(reading.builder.ops_made(), kLaunches);
  EXPECT_EQ(stream.last_finished.value_or(GpuOp()).launched, At(9us));
}

TEST(Limits, ABacklogThatNeverEmptiesIsBoundedByItsDepthAlone) {
  constexpr uint64_t kBatch = 30'000;
  constexpr uint64_t kLaunches = 200 * kBatch;  // More than it can hold at once.
  Backlog backlog;
  std::vector<format::PendingLaunch> batch(kBatch);
  uint64_t made = 0;
  uint64_t taken = 0;
  while (made < kLaunches) {
    for (format::PendingLaunch& pending : batch) pending.launch.id = event::LaunchId{++made};
    ASSERT_TRUE(backlog.Add(batch)) << "after " << made;
    while (taken + (2 * kBatch) < made) {
      const event::LaunchId id{++taken};
      ASSERT_EQ(backlog.Take(id).value_or(format::PendingLaunch()).launch.id, id);
    }
    ASSERT_FALSE(backlog.Take(event::LaunchId{taken}));
  }
  backlog.TakeAll([&](const format::PendingLaunch& pending) {
    EXPECT_EQ(pending.launch.id, event::LaunchId{++taken});
  });
  EXPECT_EQ(taken, kLaunches);
}

TEST(Limits, TheFrontOfADeepQueueIsLostIfOnlyItsBackReports) {
  constexpr uint64_t kLaunches = format::OpenWork::kMaxPendingLaunches + 1;
  constexpr uint64_t kSilent = kLaunches - (format::OpenWork::kMaxPendingLaunches * 3 / 4);
  TraceBuilder trace;
  trace.Queue("a", kLaunches);
  for (uint64_t launch = kSilent + 1; launch <= kLaunches; ++launch) {
    FinishLaunch(trace, launch, 1s + (launch * 1us));
    if (launch % 10'000 == 0) trace.EndChunk();
  }
  EXPECT_EQ(trace.Exit().Build().summary.lost, kSilent);
}

TEST(Limits, CallsAndZonesThatWereGivenUpOnAreTold) {
  TraceBuilder trace;
  for (size_t index = 0; index <= format::OpenWork::kMaxOpenCalls; ++index) {
    trace.Add(event::Call{.time = At(1us)});
  }
  for (size_t index = 0; index < format::OpenZones::kMaxDepth + 3; ++index) {
    trace.Add(event::ZoneBegin{.time = At(1us)});
  }
  for (uint64_t id = 1; id <= format::OpenScopes::kMaxGpuZones + 1; ++id) {
    trace.Add(event::RangeBegin{.time = At(1us), .id = event::ZoneId{id}});
  }
  trace.Add(event::RangeEnd{.time = At(2us), .id = event::ZoneId{1}});
  trace.Add(event::Site{.id = event::SiteId{event::Site::kMaxCount + 1}});
  EXPECT_THAT(trace.Exit().Build().summary.notes,
              ElementsAre(HasSubstr("process 4711 had over 4,096 calls open at once, so 2,049"),
                          HasSubstr("so 1 that ended is listed as unfinished"),
                          HasSubstr("so 3 outer ones are left out"), HasSubstr("some rows lack")));
}

TEST(Limits, ALeakPastTheAllowanceIsStillCountedWhole) {
  TraceBuilder trace;
  Allocate(trace, 1, 20'000);
  Fail(trace, 1s);
  Free(trace, 1, 2s);
  EXPECT_EQ(HeldAtTheFailure(trace, {.live_allocations = 2000}),
            std::pair(uint64_t{20'000}, Bound::kExact));
}

TEST(Limits, AFreePastTheAllowanceMakesOwnersAnUpperBound) {
  TraceBuilder trace;
  Allocate(trace, 1, 3000);
  Free(trace, 1, 2us);
  Fail(trace, 1s);
  EXPECT_EQ(HeldAtTheFailure(trace), std::pair(uint64_t{2999}, Bound::kExact));
  EXPECT_EQ(HeldAtTheFailure(trace, {.live_allocations = 2000}),
            std::pair(uint64_t{3000}, Bound::kAtMost));
}

TEST(Limits, AFailureThatComesAfterManyLaterFreesMakesOwnersALowerBound) {
  TraceBuilder trace;
  Allocate(trace, 1, 17'000);
  for (uint64_t id = 1; id <= 17'000; ++id) Free(trace, id, 2s);
  Fail(trace, 1s);
  EXPECT_EQ(HeldAtTheFailure(trace), std::pair(uint64_t{16'384}, Bound::kAtLeast));
}

TEST(Limits, AProcessThatHadEndedHeldNothingAtAFailure) {
  TraceBuilder trace;
  Allocate(trace, 1, 5);
  Allocate(trace.NextProcess(1ms), 1, 2);
  Fail(trace, 2ms);
  EXPECT_EQ(HeldAtTheFailure(trace), std::pair(uint64_t{2}, Bound::kExact));
}

TEST(Limits, NamesPastTheAllowanceAreLeftOutButNotesAreNot) {
  TraceBuilder trace;
  trace.Launch("early", 0us);
  for (int index = 0; index < 100; ++index) trace.Intern("request " + std::to_string(index));
  trace.Add(event::Note{.text = trace.Intern("a late note")}).Launch("late", 2us);
  SmallReading reading(trace, {.definition_bytes = 4 * kKiB});
  const std::vector<GpuOp> pending = reading.Finish().processes.at(0).streams.at(0).pending;
  EXPECT_EQ(ShortName(pending.at(0).name, 20), "early");
  EXPECT_EQ(pending.at(1).name, nullptr);
  EXPECT_TRUE(reading.catalog.processes.at(0).lacks_definitions);
  EXPECT_EQ(reading.catalog.notes.at(0).text, "a late note");
}

TEST(Limits, ForgottenProcessesStayInTheHeadlineAndAStuckOneInTheVerdict) {
  TraceBuilder trace;
  for (int index = 0; index < 40; ++index) {
    const Duration at = index * 1s;
    Allocate(trace, 1, 1);
    trace.Launch("a", at).Kernel("a", at + 1ms, at + 101ms);
    trace.Launch("b", at + 2ms).Add(event::Launch{.time = At(at + 3ms)});
    trace.Add(event::CallEnd{.time = At(at + 4ms), .outcome = event::Outcome::kUnsampled});
    if (index != 7) trace.Kernel("b", at + 200ms, at + 300ms);
    trace.NextProcess(at + 500ms);
  }
  const testing::Tables whole = trace.Exit().Build();
  SmallReading reading(trace, kAmple);
  std::vector<uint32_t> stuck;
  for (const analysis::ProcessState& state : reading.Finish().processes) {
    if (state.FirstPending() != nullptr) stuck.push_back(state.process->pid.value_or(0));
  }
  EXPECT_THAT(stuck, ElementsAre(4718));
  EXPECT_LT(reading.catalog.processes.size(), 10);
  EXPECT_LT(reading.catalog.pools.size(), 10);

  const auto figures = [](const analysis::Summary& summary) {
    const analysis::DeviceSummary& device = summary.devices.back();
    return std::tuple(device.kernels, device.span, device.times.busy, device.untimed,
                      summary.unsampled, summary.complete);
  };
  EXPECT_EQ(whole.summary.unsampled, 40);
  EXPECT_EQ(whole.summary.devices.back().kernels, 79);
  EXPECT_EQ(figures(reading.summarizer.Finish(reading.catalog)), figures(whole.summary));
}

TEST(Limits, APostmortemKeepsTheLatestIdleStreamsAndDoesNotOverstateAStall) {
  TraceBuilder trace;
  trace.Launch("a", 0us).Launch("stuck", 2us).Kernel("a", 3us, 1s);
  for (uint32_t stream = 2; stream < 3000; ++stream) {
    const Duration at = 2s + (stream * 10us);
    trace.OnStream(stream).Launch("b", at).Kernel("b", at + 2us, at + 3us);
  }
  SmallReading reading(trace.Exit(), kAmple);
  const analysis::ProcessState state = reading.Finish().processes.at(0);
  EXPECT_TRUE(state.streams_cut);
  EXPECT_LE(state.streams.size(), 2049);
  EXPECT_EQ(state.streams.at(1).stream, event::StreamId{2999});
  const analysis::StreamState& stuck = state.streams.at(0);
  EXPECT_EQ(stuck.pending_count, 1);
  EXPECT_TRUE(stuck.stalled_at_least);
  EXPECT_LT(stuck.stalled, 1030ms);
}

}  // namespace
}  // namespace gpurec::model
