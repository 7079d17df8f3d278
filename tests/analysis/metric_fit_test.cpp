#include <gmock/gmock.h>

#include "support/harness.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;

struct Kernel {
  std::string name;
  Duration length;
  double tensor;  // Percent.
};

// A loop of kernels with nothing between them, sampled each millisecond. From `unknown_from`, work
// with no times runs beside them.
testing::Tables Sampled(const std::vector<Kernel>& loop, Duration whole,
                        Duration unknown_from = Duration::max()) {
  testing::TraceBuilder trace;
  const event::DeviceId device{1};
  trace.AddToRun<event::RunStart>({{.time = testing::At({}), .metric_period_ns = 1'000'000}})
      .AddToRun<event::Name>({{.id = event::NameId{1}, .text = "GPU"}})
      .AddToRun<event::Device>(
          {{.id = device, .name = event::NameId{1}, .api = event::Api::kCuda}});
  std::vector<double> samples(static_cast<size_t>(whole / 1ms) + 2);
  for (Duration at{}; at < whole;) {
    for (const Kernel& kernel : loop) {
      const Duration end = at + kernel.length;
      trace.Kernel(kernel.name, at, end);
      for (Duration next; at < end; at = next) {
        next = std::min<Duration>(end, ((at / 1ms) + 1) * 1ms);
        samples.at(static_cast<size_t>(at / 1ms)) += kernel.tensor * Seconds(next - at) * 1e3;
      }
    }
  }
  if (unknown_from < whole) trace.OnStream(2).Launch("never reported", unknown_from);
  std::vector<event::MetricSample> events;
  for (int index = 0; double percent : samples) {
    if (index * 1ms >= unknown_from) percent += 10;
    const Time start = testing::At(index++ * 1ms);
    events.push_back({.start = start,
                      .end = start + 1ms,
                      .device = device,
                      .tensor = event::ToMaybe(std::lround(percent * 100))});
  }
  return trace.AddToRun(events).Exit().Build();
}

std::map<std::string, std::optional<Measured>> TensorOf(const testing::Tables& tables) {
  std::map<std::string, std::optional<Measured>> found;
  for (const Share& row : BreakDown(tables.summary, {.by = Grouping::kKernel}))
    found[row.name] = tables.summary.hardware->ReachOf(row.work).measurements[kTensor];
  return found;
}

MATCHER_P(IsAbout, share, "") {
  return arg && std::abs(arg->value - share) < std::min(arg->error, 0.02);
}

TEST(MetricFit, TellsKernelsApartThatAreFarShorterThanASample) {
  const auto found = TensorOf(Sampled({{"a", 30us, 90}, {"b", 47us, 0}, {"c", 101us, 40}}, 2s));
  EXPECT_THAT(found.at("a"), IsAbout(0.9));
  EXPECT_THAT(found.at("b"), IsAbout(0.0));
  EXPECT_THAT(found.at("c"), IsAbout(0.4));
}

TEST(MetricFit, SaysNothingIfEverySampleHasTheSameMix) {
  const auto found = TensorOf(Sampled({{"a", 100us, 90}, {"b", 150us, 0}}, 2s));
  EXPECT_FALSE(found.at("a") || found.at("b"));
}

TEST(MetricFit, SaysNothingOfAKernelThatIsAsShortAsTheClocksError) {
  const auto found = TensorOf(Sampled({{"a", 3us, 90}, {"b", 310us, 20}}, 2s));
  EXPECT_FALSE(found.at("a"));
  EXPECT_THAT(found.at("b"), IsAbout(0.2));
}

TEST(MetricFit, LeavesOutTheSamplesInWhichSomeWorkIsNotKnown) {
  const auto found = TensorOf(Sampled({{"a", 130us, 10}, {"b", 47us, 90}}, 2s, 1s));
  EXPECT_THAT(found.at("a"), IsAbout(0.1));
  EXPECT_THAT(found.at("b"), IsAbout(0.9));
}

TEST(MetricFit, KeepsAPartOfALongRun) {
  const testing::Tables tables = Sampled({{"a", 530us, 10}, {"b", 247us, 90}}, 40s);
  EXPECT_THAT(TensorOf(tables).at("b"), IsAbout(0.9));
  EXPECT_NEAR(tables.summary.devices.at(0).use.means[kTensor].value_or(0), 0.354, 0.002);
}

}  // namespace
}  // namespace gpurec::analysis
