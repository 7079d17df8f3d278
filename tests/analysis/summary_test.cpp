#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bitset>

#include "support/harness.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;
using event::OpKind;
using testing::TraceBuilder;

TEST(Summary, CountsOverlappingWorkOnceAndByClass) {
  const auto trace = TraceBuilder()
                         .Kernel("gemm", 0us, 10us)
                         .Kernel("gemm", 5us, 12us)
                         .Kernel("NCCL_AllReduce", 8us, 20us)
                         .Transfer(OpKind::kCopy, 18us, 23us)
                         .Kernel("MEMORY_COPY_HtoD", 30us, 31us)
                         .Transfer(OpKind::kFill, 38us, 40us)
                         .Transfer(OpKind::kGraph, 0us, 90us)
                         .Build();
  const DeviceSummary& device = trace.summary.devices.at(0);
  EXPECT_EQ(device.kernels, 4);
  EXPECT_EQ(device.kernel_time, 30us);
  EXPECT_EQ(device.times.span, 40us);
  EXPECT_EQ(device.times.busy, 26us);
  EXPECT_EQ(device.times.compute, 14us);
  EXPECT_EQ(device.times.comm, 12us);
  EXPECT_EQ(device.times.exposed_comm, 8us);
  EXPECT_EQ(device.times.exposed_copy, 4us);
  EXPECT_EQ(trace.summary.kernels.at(0).name->text, "gemm");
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

TEST(Occupancy, SaysWhenWorkCameAfterItsTimeWasSettled) {
  Occupancy occupancy;
  for (auto at = 1ms; at < 10s; at += 1ms) {
    occupancy.Add(Time(at), Time(at + 1us), WorkClass::kCompute);
  }
  occupancy.Settle(Time(5s), 0);
  occupancy.Add(Time(0s), Time(1s), WorkClass::kCompute);
  EXPECT_FALSE(occupancy.Finish().exact);
}

RC_GTEST_PROP(Occupancy, AgreesWithMarkingEveryNanosecond,
              (const std::vector<std::tuple<uint8_t, uint8_t, uint8_t>>& work)) {
  Occupancy occupancy;
  std::array<std::bitset<512>, 3> marked;
  for (const auto& [start, length, choice] : work) {
    const size_t end = start + (length % 32U);
    occupancy.Add(Time(Duration(start)), Time(Duration(end)), static_cast<WorkClass>(choice % 3));
    for (size_t ns = start; ns < end; ++ns) marked[choice % 3U].set(ns);
  }
  const auto [compute, comm, copy] = marked;
  const BusyTimes times = occupancy.Finish();
  RC_ASSERT(times.busy == Duration((compute | comm | copy).count()));
  RC_ASSERT(times.compute == Duration(compute.count()));
  RC_ASSERT(times.comm == Duration(comm.count()));
  RC_ASSERT(times.exposed_comm == Duration((comm & ~compute).count()));
  RC_ASSERT(times.exposed_copy == Duration((copy & ~compute & ~comm).count()));
}

}  // namespace
}  // namespace gpurec::analysis
