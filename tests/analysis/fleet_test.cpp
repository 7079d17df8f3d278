#include <gtest/gtest.h>

#include "analysis/fleet/digest.h"
#include "analysis/scene.h"
#include "base/error.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;
using testing::Scene;

// One rank on each host, whose gemm takes these many microseconds.
std::vector<std::string> SlowHostsOf(const std::vector<int>& lengths) {
  Scene scene;
  for (uint32_t rank = 0; const int length : lengths) {
    scene.OnRank(rank, "host" + std::to_string(rank));
    scene.Kernel("gemm", 0us, 0us, length * 1us);
    scene.Kernel("ncclAllReduce", 1ms, 1ms, 1ms + (++rank * 1ms));
  }
  const Summary& summary = scene.summary();
  std::vector<std::string> slow;
  for (const HostShare& host : CompareHosts(summary.devices, summary.ranks)) {
    if (host.slow) slow.emplace_back(host.name);
  }
  return slow;
}

TEST(Hosts, AreSlowOnlyIfTheirComputeStandsOut) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(SlowHostsOf({100, 101, 115, 99, 130}), (Names{"host4", "host2"}));
  EXPECT_EQ(SlowHostsOf({100, 120}), Names{"host1"});
  EXPECT_EQ(SlowHostsOf({100, 100, 104}), Names());
  EXPECT_EQ(SlowHostsOf({100, 100, 50}), Names());
  EXPECT_EQ(SlowHostsOf({80, 90, 100, 110, 120}), Names());
  EXPECT_EQ(SlowHostsOf({100}), Names());
}

Steps StepsOfLength(uint64_t count, Duration length) {
  Steps steps{.count = count};
  for (uint64_t number = 1; number <= count; ++number) {
    steps.list.push_back({.number = number, .end = Time(length), .exposed_comm = 1ms, .ops = 1});
  }
  return steps;
}

TEST(HeatMap, TakesTheWidestBinsAndLeavesOutWhatWasNotTimed) {
  Steps shorter = StepsOfLength(5, 7ms);
  shorter.list[0].end = Time(11ms);
  shorter.list[4].ops = 0;
  const HeatMap map = MakeHeatMap(
      {StepBins::Of(StepsOfLength(200, 3ms)), StepBins::Of(shorter), StepBins::Of(Steps())});
  EXPECT_EQ(map.steps_per_column, 4);
  EXPECT_EQ(map.rows[0], HeatMap::Row(50, 2ms));
  HeatMap::Row second(50);
  second[0] = 7ms;
  EXPECT_EQ(map.rows[1], second);
  EXPECT_EQ(map.rows[2], HeatMap::Row(50));
  EXPECT_EQ(map.usual, std::vector<Duration>(50, 2ms));
}

Bytes DigestOf(const std::string& kernel, int count, size_t parts = 1) {
  testing::TraceBuilder builder;
  for (int index = 0; index < count; ++index) {
    builder.Launch(kernel, index * 10us).Kernel(kernel, (index * 10us) + 2us, (index * 10us) + 5us);
  }
  testing::Tables tables = builder.Exit().Build();
  return Digest(std::move(tables.summary), std::move(tables.catalog), parts).Encode();
}

Digest MergeOf(const std::vector<Bytes>& parts) {
  Digest digest;
  for (const Bytes& part : parts) digest.Add(part);
  return digest;
}

TEST(Digests, MergeAlikeInAnyGrouping) {
  const Bytes a = DigestOf("gemm", 3);
  const Bytes b = DigestOf("relu", 4);
  const Bytes c = DigestOf("gemm", 5);
  EXPECT_EQ(MergeOf({MergeOf({a, b}).Encode(), c}).Encode(),
            MergeOf({a, MergeOf({b, c}).Encode()}).Encode());
  const Fleet fleet = MergeOf({a, b, c}).Conclude({});
  EXPECT_EQ(fleet.summary.devices.size(), 3);
  const Totals& top = fleet.summary.kernels.at(0);
  EXPECT_EQ(std::tuple(top.name->text, top.count, top.total), std::tuple("gemm", 8U, 24us));
}

TEST(Digests, DoNotGrowWithTheLengthOfARun) {
  constexpr size_t kRanks = 16'384;
  EXPECT_LT(DigestOf("ncclAllReduce", 20'000, kRanks).size(), 8 * kKiB);
}

TEST(Digests, RefuseAnyDamage) {
  const Bytes whole = DigestOf("gemm", 3);
  Digest digest;
  for (size_t at = 0; at < whole.size(); at += 7) {
    Bytes damaged = whole;
    damaged[at] ^= 1;
    EXPECT_THROW(digest.Add(damaged), Error);
    EXPECT_THROW(digest.Add(ByteView(whole).first(at)), Error);
  }
  EXPECT_TRUE(std::move(digest).Conclude({}).catalog.runs.empty());
}

}  // namespace
}  // namespace gpurec::analysis
