// Zones on streams as the work of a device, from the events on.

#include <gmock/gmock.h>

#include <ranges>

#include "support/harness.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;
using event::ZoneId;
using ::testing::AllOf;
using testing::At;
using ::testing::HasSubstr;

// Writes what a runtime would. A site's line is the length of its name.
class Runtime {
 public:
  // One that is not `dated` writes as the first release did.
  explicit Runtime(bool dated = true) : dated_(dated) {}

  testing::TraceBuilder& trace() { return trace_; }

  void On(uint32_t stream, uint32_t gpu = 0) {
    stream_ = event::StreamId{stream};
    gpu_ = event::DeviceId{gpu != 0 ? gpu + 1 : 0};
    if (gpu != 0) trace_.Add(event::Device{.id = gpu_, .ordinal = gpu});
  }

  ZoneId Begin(const std::string& name, Duration issued, ZoneId parent = {}) {
    const ZoneId id{++zones_};
    trace_.Add(event::GpuZoneBegin{.id = id,
                                   .parent = parent,
                                   .site = SiteOf(name),
                                   .stream = stream_,
                                   .device = gpu_,
                                   .time = dated_ ? At(issued) : Time()});
    return id;
  }

  void End(ZoneId id, Duration closed, Duration start, Duration end) {
    trace_.Add(event::GpuZoneEnd{At(start), At(end), id, event::OpState::kDone,
                                 dated_ ? At(closed) : Time()});
  }

  // The host gives it to the stream in no time.
  void Zone(const std::string& name, Duration issued, Duration start, Duration end,
            ZoneId parent = {}) {
    End(Begin(name, issued, parent), issued, start, end);
  }

  void OnHost(const std::string& name, Duration start, Duration end) {
    trace_.Add(event::ZoneBegin{At(start), ZoneId{++zones_}, SiteOf(name)});
    trace_.Add(event::ZoneEnd{At(end)});
  }

  void Step(Duration at) {
    trace_.Add(event::Mark{At(at), SiteOf("token"), event::MarkKind::kStep});
  }

  const Summary& summary() { return (tables_ = trace_.Exit().Build()).summary; }

 private:
  event::SiteId SiteOf(const std::string& name) {
    const auto [site, is_new] = sites_.try_emplace(name, event::SiteId(sites_.size() + 1));
    if (is_new) {
      trace_.Add(event::Site{.id = site->second,
                             .name = trace_.Intern(name),
                             .function = trace_.Intern("Run"),
                             .file = trace_.Intern("engine.cpp"),
                             .line = static_cast<uint32_t>(name.size()),
                             .kind = event::SiteKind::kZone});
    }
    return site->second;
  }

  bool dated_;
  testing::TraceBuilder trace_;
  testing::Tables tables_;
  std::map<std::string, event::SiteId> sites_;
  event::StreamId stream_{1};
  event::DeviceId gpu_{};
  uint64_t zones_ = 0;
};

std::map<std::string, Duration> ByZone(const Summary& summary, Weight weight) {
  std::map<std::string, Duration> times;
  for (const Share& row : BreakDown(summary, {.by = Grouping::kZone, .weight = weight})) {
    if (row.self > 0ns) times[row.name] = row.self;
  }
  return times;
}

using Times = std::map<std::string, Duration>;

TEST(Zones, CountEachInstantOnceAndForTheInnermost) {
  Runtime runtime;
  const ZoneId model = runtime.Begin("model", 0ms);
  runtime.Zone("attention", 0ms, 1ms, 3ms, model);
  runtime.Zone("graph", 0ms, 4ms, 5ms);  // Of another list, so it has no parent.
  runtime.End(model, 0ms, 0ms, 10ms);
  runtime.On(2);
  runtime.Zone("copy", 0ms, 8ms, 12ms);
  const Summary& summary = runtime.summary();
  const DeviceSummary& device = summary.devices.at(0);
  EXPECT_EQ(std::tuple(device.zones, device.kernels, device.span, device.times.busy),
            std::tuple(4, 0, 12ms, 12ms));
  EXPECT_EQ(ByZone(summary, Weight::kWork),
            (Times{{"model", 7ms}, {"attention", 2ms}, {"graph", 1ms}, {"copy", 4ms}}));
  EXPECT_TRUE(summary.kernels.empty() && summary.transfers.empty());
}

TEST(Zones, KeepTheirGpusApart) {
  Runtime runtime;
  for (const uint32_t gpu : {1U, 2U}) {
    runtime.On(1, gpu);
    runtime.Zone("work", 0ms, 0ms, gpu * 1ms);
  }
  const Summary& summary = runtime.summary();
  ASSERT_EQ(summary.devices.size(), 2);
  EXPECT_EQ(summary.devices[0].times.busy, 1ms);
  EXPECT_EQ(summary.devices[1].times.busy, 2ms);
}

TEST(Zones, AreNoWorkWhereABackendRecordedAnyEvenLater) {
  Runtime runtime;
  runtime.Zone("empty", 0ms, 0ms, 1ms);
  runtime.trace().EndChunk().Launch("gemm", 2ms).Kernel("gemm", 3ms, 4ms);
  runtime.Zone("round", 2ms, 2ms, 5ms);
  const Summary& summary = runtime.summary();
  ASSERT_EQ(summary.devices.size(), 1);
  EXPECT_FALSE(summary.devices[0].of_zones);
  EXPECT_EQ(summary.devices[0].span, 1ms);
}

TEST(Zones, CutAGapByTheZonesOfTheThreadThatEndedIt) {
  for (const bool dated : {true, false}) {
    Runtime runtime(dated);
    runtime.Zone("first", 0ms, 0ms, 1ms);
    runtime.OnHost("tokenize", 2ms, 5ms);
    runtime.OnHost("sample", 5ms, 9ms);
    runtime.Zone("second", 10ms, 10ms, 11ms);
    runtime.trace().Add(format::Strand{.thread = 9});
    runtime.OnHost("poll", 1ms, 10ms);
    EXPECT_EQ(ByZone(runtime.summary(), Weight::kIdle),
              (Times{{"tokenize", 3ms}, {"sample", 4ms}, {"", 2ms}}));
  }
}

TEST(Zones, ThatHaveNoTimesOrNoRowsLeaveNoIdleTime) {
  Runtime runtime;
  runtime.Zone("work", 0ms, 0ms, 1ms);
  runtime.Begin("never collected", 2ms);
  runtime.Zone("work", 10ms, 10ms, 11ms);
  runtime.trace().Add(event::Loss{
      .start = At(13ms), .end = At(14ms), .total = 2, .kind = event::LossKind::kEventPoolFull});
  runtime.Zone("work", 20ms, 20ms, 21ms);
  const Summary& summary = runtime.summary();
  EXPECT_EQ(summary.devices.at(0).untimed, 8ms + 7ms);
  EXPECT_EQ(summary.devices[0].idle.total(), 1ms + 2ms);
  EXPECT_EQ(summary.untimed.at(0).name->text, "never collected");
}

TEST(Zones, ThatAreCollectedLateAreStillInTheirPlace) {
  constexpr int kZones = 150'000;
  Runtime runtime;
  runtime.On(2);
  const ZoneId copy = runtime.Begin("copy", 0us);
  runtime.On(1);
  for (int index = 0; index < kZones; ++index) {
    runtime.Zone("work", index * 100us, index * 100us, (index * 100us) + 50us);
    if (index % 5000 == 0) runtime.trace().EndChunk();
  }
  runtime.End(copy, 0us, 0us, 100us);
  const DeviceSummary& device = runtime.summary().devices.at(0);
  EXPECT_TRUE(device.exact);
  EXPECT_EQ(device.times.busy, (kZones + 1) * 50us);
}

enum class Delay : uint8_t { kNone, kOnHost, kInsideZone, kOnDevice };

// Twenty steps of four layers, after each of which the host waits. Stalls are in step 11, or all.
void Loop(Runtime& runtime, Delay stall, bool always, bool marked = true) {
  Duration at = 1ms;
  for (int step = 1; step <= 20; ++step) {
    const auto has = [&](Delay kind) { return stall == kind && (always || step == 11); };
    if (marked) runtime.Step(at);
    if (has(Delay::kOnHost)) runtime.OnHost("refill", at + 5us, at + 100ms), at += 100ms;
    Duration host = at + 10us;
    const Duration start = at += 20us;
    const ZoneId model = runtime.Begin("model", host);
    for (int layer = 0; layer < 4; ++layer) {
      if (layer == 2 && has(Delay::kInsideZone))
        runtime.OnHost("refill", host + 1us, host + 100ms), at = (host += 100ms) + 20us;
      const Duration length = layer == 2 && has(Delay::kOnDevice) ? 101ms : 1ms;
      runtime.Zone("layer " + std::to_string(layer), host += 5us, at, at + length, model);
      at += length;
    }
    runtime.End(model, host, start, at);
    runtime.OnHost("wait", host + 5us, at + 10us);
    at += 20us;
  }
}

TEST(Zones, ShowAStallAsTheOnlyFinding) {
  const std::map<Delay, std::pair<std::string, std::string>> expected{
      {Delay::kOnHost, {"step_gap", "refill (engine.cpp:6)"}},
      {Delay::kInsideZone, {"open_zone", "refill (engine.cpp:6)"}},
      {Delay::kOnDevice, {"slow_zone", "layer 2 (engine.cpp:7)"}}};
  for (const auto& [stall, words] : expected) {
    for (const int variant : {0, 1, 2, 3}) {
      const bool always = variant % 2 == 1;
      SCOPED_TRACE(words.first + " " + std::to_string(variant));
      Runtime runtime(variant < 2);
      Loop(runtime, stall, always);
      const Summary& summary = runtime.summary();
      EXPECT_EQ(summary.steps.count, 20);
      ASSERT_EQ(summary.findings.size(), 1);
      const Finding& finding = summary.findings[0];
      EXPECT_EQ(finding.id, words.first);
      EXPECT_THAT(finding.text,
                  AllOf(HasSubstr(words.second), HasSubstr(always ? "in step" : "in step 11")));
      EXPECT_NEAR(Seconds(finding.cost), always ? 2 : 0.1, always ? 0.06 : 0.003);
    }
  }
}

TEST(Zones, OfAHealthyLoopHaveStepsWithoutMarksAndAreItsCriticalPath) {
  Runtime runtime;
  Loop(runtime, Delay::kNone, false, /*marked=*/false);
  const Summary& summary = runtime.summary();
  EXPECT_TRUE(summary.findings.empty());
  EXPECT_EQ(std::pair(summary.steps.source, summary.steps.count),
            std::pair(StepSource::kSequence, uint64_t{20}));
  const CriticalPath path = summary.devices.at(0).steady.Critical();
  EXPECT_GT(path.work, 20 * path.host);
}

TEST(Zones, NameASlowOneBesideTheKernelsInIt) {
  Runtime runtime;
  for (Duration at = 1ms; const int step : std::views::iota(1, 21)) {
    const Duration length = step == 11 ? 101ms : 1ms;
    runtime.Step(at);
    runtime.trace().Launch("gemm", at + 5us).Kernel("gemm", at + 10us, at + length);
    runtime.Zone("layer", at + 1us, at + 5us, at + length);
    at += length;
  }
  const Summary& summary = runtime.summary();
  ASSERT_EQ(summary.findings.size(), 1);
  EXPECT_THAT(summary.findings[0].text,
              AllOf(HasSubstr("layer (engine.cpp:5) took 101 ms in step 11"),
                    HasSubstr("gemm ran 100 ms longer")));
}

}  // namespace
}  // namespace gpurec::analysis
