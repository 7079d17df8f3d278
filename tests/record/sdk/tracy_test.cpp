// The adapter against a stand-in for Tracy's client, which checks Tracy's rules. The real client
// library is never loaded: it broadcasts on the network.

#include <gpurec/tracy.hpp>

#include "record/sdk/fake_device.h"
#include "record/sdk/session_fixture.h"

namespace {

struct Profiler {
  struct Context {
    std::set<uint16_t> pending;
    int depth = 0;
    int64_t latest = 0;
  };

  void Ask(uint8_t context, uint16_t query) {
    EXPECT_TRUE(contexts.at(context).pending.insert(query).second);
  }

  std::map<uint8_t, Context> contexts;
  std::set<std::pair<const void*, const void*>> live;
  std::string log;
  std::vector<int64_t> times;
};

Profiler* profiler = nullptr;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
uint64_t ___tracy_alloc_srcloc_name(uint32_t /*line*/, const char* /*file*/, size_t /*file_size*/,
                                    const char* /*function*/, size_t /*function_size*/,
                                    const char* name, size_t size, uint32_t /*color*/) {
  profiler->log.append(name, size);
  return 1;
}

void ___tracy_emit_gpu_new_context_serial(___tracy_gpu_new_context_data data) {
  EXPECT_TRUE(profiler->contexts.try_emplace(data.context).second);
}

void ___tracy_emit_gpu_context_name_serial(___tracy_gpu_context_name_data data) {
  profiler->log.append(data.name, data.len).append(":");
}

void ___tracy_emit_gpu_zone_begin_alloc_serial(___tracy_gpu_zone_begin_data data) {
  profiler->Ask(data.context, data.queryId);
  ++profiler->contexts.at(data.context).depth;
  profiler->log += "(";
}

void ___tracy_emit_gpu_zone_end_serial(___tracy_gpu_zone_end_data data) {
  profiler->Ask(data.context, data.queryId);
  EXPECT_GE(--profiler->contexts.at(data.context).depth, 0);
  profiler->log += ")";
}

void ___tracy_emit_gpu_time_serial(___tracy_gpu_time_data data) {
  Profiler::Context& context = profiler->contexts.at(data.context);
  EXPECT_EQ(context.pending.erase(data.queryId), 1);
  EXPECT_LE(context.latest - data.gpuTime, int64_t{1} << 31);
  context.latest = profiler->times.emplace_back(data.gpuTime);
}

void ___tracy_emit_memory_alloc_callstack_named(const void* pointer, size_t size, int32_t /*depth*/,
                                                int32_t /*secure*/, const char* name) {
  EXPECT_TRUE(profiler->live.emplace(name, pointer).second);
  profiler->log += std::string("+") + name + std::to_string(size);
}

void ___tracy_emit_memory_free_callstack_named(const void* pointer, int32_t /*depth*/,
                                               int32_t /*secure*/, const char* name) {
  EXPECT_EQ(profiler->live.erase({name, pointer}), 1);
  profiler->log += std::string("-") + name;
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

namespace gpurec::testing {
namespace {

using namespace std::chrono_literals;

class Tracy : public ::testing::Test {
 protected:
  void SetUp() override { profiler = &seen; }

  void Zone(const List& list, Duration work = 1us) {
    GPUREC_STREAM_ZONE(list.get(), GPUREC_VERBOSITY_COARSE, "z");
    device.Work(work);
  }

  Profiler seen;
  FakeDevice device;
};

TEST_F(Tracy, ShowsNestedZonesWithNoSessionAndLeavesOutALostOne) {
  const TracyAdapter adapter;
  const Stream stream = MakeStream(device.Interface(), "queue");
  const List list = MakeList(stream);
  for (const char* failing : {"nothing", "record"}) {
    GPUREC_STREAM_ZONE_BEGIN(list.get(), GPUREC_VERBOSITY_COARSE, "outer");
    Zone(list, 7us);
    device.failing = {failing};
    GPUREC_STREAM_ZONE_END(list.get());
    device.failing = {};
  }
  gpurec_list_collect(list.get(), GPUREC_WAIT);
  EXPECT_EQ(seen.log, "queue:outer(z())z()");
  EXPECT_NEAR(static_cast<double>(seen.times.at(2) - seen.times.at(1)), 7000, 10);
}

TEST_F(Tracy, OutlastsItsQueryIdsAndSkipsWhatWouldReadAsAWrap) {
  const TracyAdapter adapter;
  const Stream stream = MakeStream(device.Interface(), "queue");
  const List late = MakeList(stream);
  const List list = MakeList(stream);
  Zone(late);
  for (int round = 0; round < 40; ++round) {
    for (int count = 0; count < 1000; ++count) Zone(list, 100us);
    gpurec_list_collect(list.get(), GPUREC_WAIT);
  }
  gpurec_list_collect(late.get(), GPUREC_WAIT);
  EXPECT_EQ(seen.times.size(), 80'000);
  EXPECT_EQ(adapter.skipped_zones(), 1);
}

TEST_F(Tracy, SkipsStreamsPastItsLastContext) {
  const TracyAdapter adapter(255);
  for (const char* name : {"first", "second"}) {
    const Stream stream = MakeStream(device.Interface(), name);
    const List list = MakeList(stream);
    Zone(list);
    gpurec_list_collect(list.get(), GPUREC_WAIT);
  }
  EXPECT_EQ(seen.log, "first:z()");
  EXPECT_EQ(adapter.skipped_zones(), 1);
}

using TracyInSession = InSession;

TEST_F(TracyInSession, SeesOnlyFreesOfWhatItSawAllocated) {
  Profiler seen;
  profiler = &seen;
  const std::array<char, 2> memory{};
  gpurec_pool* pool = gpurec_pool_open("heap", GPUREC_LEVEL_BACKING);
  gpurec_alloc(pool, memory.data(), 1);
  const TracyAdapter adapter;
  gpurec_free(pool, memory.data());
  gpurec_alloc(pool, &memory[1], 2);
  gpurec_alloc(pool, &memory[1], 3);
  gpurec_free(pool, &memory[1]);
  gpurec_free(pool, &memory[1]);
  EXPECT_EQ(seen.log, "+heap2-heap+heap3-heap");
}

}  // namespace
}  // namespace gpurec::testing
