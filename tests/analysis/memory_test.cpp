#include "analysis/memory/memory.h"

#include <gtest/gtest.h>

#include "read/files/read.h"
#include "support/harness.h"

namespace gpurec::analysis {
namespace {

TEST(Memory, CountsAnArenaOnceIfTheDriverAndTheSdkBothTellOfIt) {
  using event::Level;
  testing::TraceBuilder builder;
  uint32_t id = 0;
  const auto allocate = [&](Level level, event::Memory memory, uint64_t bytes) {
    const event::PoolId pool{++id};
    builder.Add(event::Pool{.id = pool, .level = level, .memory = memory})
        .Add(event::Alloc{.time = testing::At(Duration(id)),
                          .id = event::AllocationId{id},
                          .bytes = bytes,
                          .pool = pool});
  };
  allocate(Level::kBacking, event::Memory::kDevice, 1000);
  allocate(Level::kBacking, event::Memory::kUnknown, 1000);
  allocate(Level::kPool, event::Memory::kUnknown, 300);
  const File file = testing::FileWith(builder.Exit().bytes());
  const MemoryReport report = AnalyseMemory(
      [&](model::Consumer& consumer) { return files::ReadTraces({&file.path(), 1}, consumer); });
  ASSERT_EQ(report.pools.size(), 3);
  EXPECT_EQ(report.pools.back().peak_bytes, 300);
  EXPECT_EQ(report.pools.back().reserved_bytes, 1000);
}

}  // namespace
}  // namespace gpurec::analysis
