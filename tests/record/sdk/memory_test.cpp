#include "record/sdk/session_fixture.h"

namespace gpurec::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr std::array<char, 4> kMemory{};

using Pools = InSession;

// "pool level bytes", and whether it was freed, in the order of allocation.
std::vector<std::string> Allocations(const Tables& tables) {
  std::vector<model::Allocation> rows = tables.rows<model::Allocation>();
  std::ranges::sort(rows, {}, &model::Allocation::id);
  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const model::Allocation& row : rows) {
    lines.push_back(row.pool->name->text + " " + std::string(model::ToString(row.pool->level)) +
                    " " + std::to_string(row.bytes) + (row.freed ? " freed" : ""));
  }
  return lines;
}

TEST_F(Pools, AreInternedByACopyOfTheirName) {
  std::string name = "kv-cache";
  gpurec_pool* pool = gpurec_pool_open(name.c_str(), GPUREC_LEVEL_BACKING);
  name = "changed";
  EXPECT_EQ(pool, gpurec_pool_open("kv-cache", GPUREC_LEVEL_BACKING));
  EXPECT_EQ(gpurec_pool_open("", GPUREC_LEVEL_BACKING),
            gpurec_pool_open(nullptr, GPUREC_LEVEL_BACKING));
  EXPECT_EQ(gpurec_alloc(pool, kMemory.data(), 100), 1);
  EXPECT_EQ(gpurec_alloc(gpurec_pool_open("", GPUREC_LEVEL_BACKING), kMemory.data(), 5), 2);
  EXPECT_EQ(gpurec_free(pool, kMemory.data()), GPUREC_OK);
  EXPECT_THAT(Allocations(Stop()), ElementsAre("kv-cache backing 100 freed", "default backing 5"));
}

TEST_F(Pools, RecordNothingForNullsOrALevelThatIsOff) {
  gpurec_pool* inner = gpurec_pool_open("arena", GPUREC_LEVEL_POOL);
  EXPECT_EQ(gpurec_alloc(inner, kMemory.data(), 1), 0);
  EXPECT_EQ(gpurec_alloc(nullptr, kMemory.data(), 1), 0);
  EXPECT_EQ(gpurec_alloc(gpurec_pool_open("heap", GPUREC_LEVEL_BACKING), nullptr, 0), 0);
  EXPECT_EQ(gpurec_free(inner, kMemory.data()), GPUREC_NOT_RECORDING);
  EXPECT_THAT(Allocations(Stop()), IsEmpty());

  Start(GPUREC_SESSION_POOL_LEVEL);
  EXPECT_EQ(GPUREC_RESERVE(inner, kMemory.data(), 8), 1);
  EXPECT_EQ(GPUREC_RELEASE(inner, kMemory.data()), GPUREC_OK);
  EXPECT_THAT(Allocations(Stop()), ElementsAre("arena pool 8 freed"));
}

TEST_F(Pools, ReportUnknownAndDoubleFreesAndSurviveAReusedAddress) {
  gpurec_pool* pool = gpurec_pool_open("heap", GPUREC_LEVEL_BACKING);
  EXPECT_EQ(gpurec_free(pool, kMemory.data()), GPUREC_ERROR_ADDRESS);
  gpurec_alloc(pool, kMemory.data(), 1);
  gpurec_alloc(pool, kMemory.data(), 2);
  EXPECT_EQ(gpurec_free(pool, kMemory.data()), GPUREC_OK);
  EXPECT_EQ(gpurec_free(pool, kMemory.data()), GPUREC_ERROR_ADDRESS);
  EXPECT_THAT(Allocations(Stop()), ElementsAre("heap backing 1 freed", "heap backing 2 freed"));
}

TEST_F(Pools, TakeAddressZeroAsAnyOtherAndAFailureApart) {
  Stop();
  Start(GPUREC_SESSION_POOL_LEVEL);
  gpurec_pool* arena = gpurec_pool_open("arena", GPUREC_LEVEL_BACKING);
  gpurec_pool* pieces = gpurec_pool_open("pieces", GPUREC_LEVEL_POOL);
  EXPECT_EQ(gpurec_free(arena, nullptr), GPUREC_NOT_RECORDING);
  EXPECT_EQ(gpurec_alloc(arena, nullptr, 4096), 1);
  EXPECT_EQ(GPUREC_RESERVE(pieces, nullptr, 64), 2);
  EXPECT_EQ(GPUREC_RELEASE(pieces, nullptr), GPUREC_OK);
  EXPECT_EQ(GPUREC_RESERVE(pieces, nullptr, 32), 3);
  EXPECT_EQ(gpurec_alloc_failed(pieces, 8192), GPUREC_OK);
  EXPECT_EQ(gpurec_free(arena, nullptr), GPUREC_OK);

  const Tables tables = Stop();
  EXPECT_THAT(Allocations(tables),
              ElementsAre("arena backing 4096 freed", "pieces pool 64 freed", "pieces pool 32"));
  ASSERT_EQ(tables.rows<model::AllocFailure>().size(), 1);
  EXPECT_EQ(tables.rows<model::AllocFailure>()[0].bytes, 8192);
  EXPECT_EQ(tables.summary.lost, 0);
}

TEST_F(Pools, AndScratchKnowTheirGpu) {
  const gpurec_gpu_info info{.size = sizeof(info), .name = "Mine", .ordinal = 3};
  const gpurec_gpu gpu = gpurec_gpu_add(&info);
  gpurec_alloc(gpurec_pool_open_on("heap", GPUREC_LEVEL_BACKING, gpu), kMemory.data(), 1);
  gpurec_scratch scratch{
      .size = sizeof(scratch), .op = GPUREC_SCRATCH_RECLAIM, .gpu = gpu, .dispatch = 1};
  EXPECT_EQ(gpurec_scratch_end(&scratch), GPUREC_ERROR_UNBALANCED);
  EXPECT_EQ(gpurec_scratch_begin(&scratch), GPUREC_OK);
  scratch.bytes = 4096;
  scratch.flags = GPUREC_SCRATCH_ALT;
  EXPECT_EQ(gpurec_scratch_end(&scratch), GPUREC_OK);
  EXPECT_EQ(gpurec_scratch_end(&scratch), GPUREC_ERROR_UNBALANCED);

  const Tables tables = Stop();
  EXPECT_EQ(tables.rows<model::Allocation>().at(0).pool->device->name, "Mine");
  ASSERT_EQ(tables.rows<model::Scratch>().size(), 1);
  const model::Scratch& row = tables.rows<model::Scratch>()[0];
  EXPECT_EQ(std::tuple(model::ToString(row.op), row.device->ordinal, row.dispatch, row.bytes,
                       row.use_once, row.alternate),
            std::tuple("reclaim", 3, 0, 4096, false, true));
  EXPECT_LE(row.start, row.end);
}

using CountedLine = InSession;

TEST_F(CountedLine, NeedsAWholePlace) {
  const gpurec_site whole = GPUREC_SITE(nullptr, "layer", "kernels.cl", 7);
  for (const gpurec_site& site : {gpurec_site GPUREC_SITE(nullptr, nullptr, "kernels.cl", 7),
                                  gpurec_site GPUREC_SITE(nullptr, "layer", "", 7),
                                  gpurec_site GPUREC_SITE(nullptr, "layer", "kernels.cl", 0)}) {
    EXPECT_EQ(gpurec_count_line(0, "gfx90a", &site, 1), GPUREC_ERROR_ARGUMENT);
  }
  EXPECT_EQ(gpurec_count_line(0, "gfx90a", nullptr, 1), GPUREC_ERROR_ARGUMENT);
  EXPECT_EQ(gpurec_count_line(0, nullptr, &whole, 1), GPUREC_ERROR_ARGUMENT);
  EXPECT_THAT(gpurec_last_error(), ::testing::HasSubstr("needs an architecture"));
  EXPECT_EQ(gpurec_count_line(0, "gfx90a", &whole, 1), GPUREC_OK);
}

class Families : public InSession {
 protected:
  void TearDown() override {
    InSession::TearDown();
    for (const auto family : {GPUREC_QUEUE_EVENTS, GPUREC_MEMORY_EVENTS}) {
      gpurec_events_enable(family, 0);
    }
  }

  gpurec_status Queue(gpurec_queue_op op = GPUREC_QUEUE_COPY) {
    queued = {.size = sizeof(queued), .op = op, .stream = 2, .waits = 3, .signals = 4, .bytes = 5};
    return gpurec_queue_event_record(&queued);
  }

  static auto StateOf(gpurec_family family) {
    auto state = Sized<gpurec_events_state>();
    EXPECT_EQ(gpurec_events_query(family, &state), GPUREC_OK);
    return std::tuple(state.capacity, state.waiting, state.dropped);
  }

  gpurec_queue_event queued{};
};

TEST_F(Families, AreOffUntilEnabledAndCannotCrowdEachOtherOut) {
  gpurec_memory_event memory{.size = sizeof(memory), .op = GPUREC_MEMORY_WAIT};
  EXPECT_EQ(Queue(), GPUREC_NOT_RECORDING);
  gpurec_events_enable(GPUREC_QUEUE_EVENTS, 2);
  EXPECT_EQ(gpurec_memory_event_record(&memory), GPUREC_NOT_RECORDING);
  EXPECT_EQ(StateOf(GPUREC_MEMORY_EVENTS), std::tuple(0, 0, 0));
  gpurec_events_enable(GPUREC_MEMORY_EVENTS, 1);
  for (const auto status : {GPUREC_OK, GPUREC_OK, GPUREC_DROPPED}) EXPECT_EQ(Queue(), status);
  EXPECT_EQ(gpurec_memory_event_record(&memory), GPUREC_OK);
  EXPECT_EQ(memory.id, 3);
  EXPECT_EQ(StateOf(GPUREC_QUEUE_EVENTS), std::tuple(2, 2, 1));

  const Tables tables = Stop();
  EXPECT_EQ(tables.rows<model::QueueEvent>().size(), 2);
  EXPECT_EQ(model::ToString(tables.rows<model::MemoryEvent>().at(0).op), "wait");
  EXPECT_THAT(Losses(tables), ElementsAre(Pair("queue_events full", 1)));
}

TEST_F(Families, CanBeReadFlushedAndCleared) {
  gpurec_events_enable(GPUREC_QUEUE_EVENTS, 8);
  Queue(GPUREC_QUEUE_HOST_CALL);
  auto read = Sized<gpurec_queue_event>();
  EXPECT_EQ(gpurec_queue_event_get(0, &read), GPUREC_OK);
  EXPECT_EQ(std::tuple(read.id, read.session, read.op),
            std::tuple(1, gpurec_session_id(), GPUREC_QUEUE_HOST_CALL));
  EXPECT_EQ(gpurec_events_flush(GPUREC_QUEUE_EVENTS), GPUREC_OK);
  EXPECT_EQ(gpurec_queue_event_get(0, &read), GPUREC_ERROR_ARGUMENT);
  Queue();
  EXPECT_EQ(gpurec_events_clear(GPUREC_QUEUE_EVENTS), GPUREC_OK);
  EXPECT_EQ(Queue({}), GPUREC_ERROR_ARGUMENT);

  const Tables tables = Stop();
  ASSERT_EQ(tables.rows<model::QueueEvent>().size(), 1);
  const model::QueueEvent& row = tables.rows<model::QueueEvent>()[0];
  EXPECT_EQ(std::tuple(model::ToString(row.op), row.waits, row.signals, row.bytes),
            std::tuple("host_call", 3, 4, 5));
  EXPECT_EQ(tables.summary.lost, 0);
}

TEST_F(Families, GiveOutAgainTheIdsOfWhatIsClearedAndOfNothingElse) {
  gpurec_events_enable(GPUREC_QUEUE_EVENTS, 8);
  gpurec_events_enable(GPUREC_MEMORY_EVENTS, 8);
  const auto id_after_clear = [&] {
    Queue();
    Queue();
    gpurec_events_clear(GPUREC_QUEUE_EVENTS);
    Queue();
    return queued.id;
  };
  EXPECT_EQ(id_after_clear(), 1);
  gpurec_events_flush(GPUREC_QUEUE_EVENTS);
  EXPECT_EQ(id_after_clear(), 2);
  gpurec_memory_event memory{.size = sizeof(memory), .op = GPUREC_MEMORY_WAIT};
  gpurec_memory_event_record(&memory);
  EXPECT_EQ(id_after_clear(), 4);

  const Tables tables = Stop();
  std::vector<event::EventNumber> numbers;
  for (const auto& row : tables.rows<model::QueueEvent>()) numbers.push_back(row.number);
  EXPECT_THAT(numbers, ElementsAre(event::EventNumber{1}, event::EventNumber{4}));
  EXPECT_EQ(tables.rows<model::MemoryEvent>().at(0).number, event::EventNumber{3});
}

TEST_F(Families, LargerThanTheRingAreWholeAtTheStop) {
  constexpr size_t kEvents = 100'000;
  gpurec_events_enable(GPUREC_QUEUE_EVENTS, kEvents);
  for (size_t count = 0; count < kEvents; ++count) Queue();
  const Tables tables = Stop();
  EXPECT_EQ(tables.rows<model::QueueEvent>().size(), kEvents);
}

TEST_F(Families, RestartTheirIdsAndRefuseThoseOfAnEarlierSession) {
  gpurec_events_enable(GPUREC_MEMORY_EVENTS, 8);
  gpurec_pool* pool = gpurec_pool_open("heap", GPUREC_LEVEL_BACKING);
  const auto allocate = [&] {
    return gpurec_memory_event{.size = sizeof(gpurec_memory_event),
                               .session = gpurec_session_id(),
                               .op = GPUREC_MEMORY_ACQUIRE,
                               .pool = pool,
                               .allocation = gpurec_alloc(pool, kMemory.data(), 1)};
  };
  gpurec_memory_event stale = allocate();
  EXPECT_EQ(gpurec_memory_event_record(&stale), GPUREC_OK);
  Stop();
  Start();
  EXPECT_EQ(gpurec_memory_event_record(&stale), GPUREC_ERROR_SESSION);
  gpurec_memory_event fresh = allocate();
  EXPECT_EQ(gpurec_memory_event_record(&fresh), GPUREC_OK);
  EXPECT_EQ(std::tuple(fresh.id, fresh.allocation), std::tuple(1, 1));

  const Tables tables = Stop();
  ASSERT_EQ(tables.rows<model::MemoryEvent>().size(), 1);
  EXPECT_EQ(tables.rows<model::MemoryEvent>()[0].allocation,
            tables.rows<model::Allocation>().at(0).id);
}

}  // namespace
}  // namespace gpurec::testing
