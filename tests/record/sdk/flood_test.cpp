#include <future>
#include <random>

#include "record/recorder/recorder.h"
#include "record/sdk/fake_device.h"
#include "record/sdk/session_fixture.h"

namespace gpurec::testing {
namespace {

using event::LossKind;
using Counts = std::map<LossKind, uint64_t>;  // Each kind of event, by the kind of its loss.

// Holds the collector up while `refusing`, and otherwise passes on to another sink.
struct Valve {
  static Valve& Of(void* self) { return *static_cast<Valve*>(self); }
  static int Write(void* self, const gpurec_chunk* chunk) {
    const gpurec_sink& next = *Of(self).next;
    return Of(self).refusing ? 1 : next.write(next.self, chunk);
  }

  const gpurec_sink* next;
  std::atomic<bool> refusing = false;
  gpurec_sink sink{.size = sizeof(sink), .self = this, .write = Write};
};

// One thread's events, of every kind and in random order.
class Flooder {
 public:
  Flooder(recorder::Recorder& backend, uint32_t seed) : backend_(backend), random_(seed) {
    const gpurec_stream_options options{.size = sizeof(options),
                                        .verbosity = GPUREC_VERBOSITY_COARSE};
    gpurec_stream* made = nullptr;
    EXPECT_EQ(gpurec_stream_create(&api_, &options, &made), GPUREC_OK);
    stream_.reset(made);
    list_ = MakeList(stream_, GPUREC_LIST_DIRECT);
  }

  void Emit(int count) {
    const std::array steps{&Flooder::Zone,   &Flooder::Range,   &Flooder::Points,
                           &Flooder::Call,   &Flooder::Memory,  &Flooder::Scratch,
                           &Flooder::Result, &Flooder::GpuZone, &Flooder::Families};
    for (; count > 0; --count) (this->*steps[random_() % steps.size()])();
  }

  void EndAll() {
    for (; !zones_.empty(); zones_.pop_back()) gpurec_zone_end(zones_.back());
    for (const gpurec_zone range : ranges_) gpurec_range_end(range);
  }

  Counts emitted;

 private:
  // A little more begins than ends, so that much is open when the ring fills.
  bool Begins(bool must) { return must || random_() % 16 < 9; }

  void Zone() {
    if (zones_.size() < 100 && Begins(zones_.empty())) {
      zones_.push_back(gpurec_zone_begin(&site_));
      ++emitted[LossKind::kZoneRingFull];
      return;
    }
    EXPECT_EQ(gpurec_zone_end(zones_.back()), GPUREC_OK);
    zones_.pop_back();
  }

  void Range() {
    if (Begins(ranges_.empty())) {
      ranges_.push_back(gpurec_range_begin(&site_));
      ++emitted[LossKind::kZoneRingFull];
      return;
    }
    std::swap(ranges_[random_() % ranges_.size()], ranges_.back());
    gpurec_range_end(ranges_.back());
    ranges_.pop_back();
  }

  void GpuZone() {
    {
      const StreamZone zone(list_.get(), GPUREC_VERBOSITY_COARSE, site_);
    }
    ++emitted[LossKind::kZoneRingFull];
    gpurec_list_submit(list_.get());
    device_.Run();
    gpurec_stream_collect(stream_.get(), GPUREC_POLL);
  }

  void Points() {
    gpurec_mark(&site_);
    gpurec_step(&site_);
    gpurec_counter(&site_, 1);
    emitted[LossKind::kMarkRingFull] += 2;
    ++emitted[LossKind::kValueRingFull];
  }

  void Call() {
    const Time now = backend_.clock().Now();
    if (random_() % 2 == 0 ? backend_.Begin(event::Call{.time = now})
                           : backend_.Begin(event::Launch{.time = now})) {
      backend_.End({.time = now, .outcome = event::Outcome::kCaptured});
    }
    ++emitted[LossKind::kCallRingFull];
  }

  void Result() {
    const Time now = backend_.clock().Now();
    const event::Op op{.start = now, .end = now, .state = event::OpState::kDone};
    backend_.Report(event::Kernel{op});
    backend_.Report(event::Transfer{op, 1, event::OpKind::kCopy});
    emitted[LossKind::kOpRingFull] += 2;
  }

  void Memory() {
    gpurec_alloc(pool_, this, 1);
    const event::AllocationId id = backend_.Allocate(backend_.LockMemory(), {}, 1, 1, {});
    backend_.FailToAllocate({}, 1);
    gpurec_free(pool_, this);
    backend_.Free(backend_.LockMemory(), id);
    emitted[LossKind::kMemoryRingFull] += 2;
    emitted[LossKind::kFreeRingFull] += 2;
    ++emitted[LossKind::kFailureRingFull];
  }

  void Scratch() {
    gpurec_scratch scratch{.size = sizeof(scratch), .op = GPUREC_SCRATCH_ALLOC};
    gpurec_scratch_begin(&scratch);
    gpurec_scratch_end(&scratch);
    backend_.Report(event::Scratch{.op = event::ScratchOp::kFree});
    emitted[LossKind::kScratchRingFull] += 2;
  }

  void Families() {
    gpurec_queue_event queued{.size = sizeof(queued), .op = GPUREC_QUEUE_FILL};
    gpurec_memory_event memory{.size = sizeof(memory), .op = GPUREC_MEMORY_EXPORT};
    gpurec_queue_event_record(&queued);
    gpurec_memory_event_record(&memory);
    gpurec_events_flush(GPUREC_QUEUE_EVENTS);
    gpurec_events_flush(GPUREC_MEMORY_EVENTS);
    ++emitted[LossKind::kQueueEventsFull];
    ++emitted[LossKind::kMemoryEventsFull];
  }

  recorder::Recorder& backend_;
  std::mt19937 random_;
  gpurec_site site_ = GPUREC_SITE("site", "f", "flood.cpp", 1);
  gpurec_pool* pool_ = gpurec_pool_open("flood", GPUREC_LEVEL_BACKING);
  FakeDevice device_;
  gpurec_device api_ = device_.Interface();
  Stream stream_;
  List list_;
  std::vector<gpurec_zone> zones_;
  std::vector<gpurec_zone> ranges_;
};

Counts Recorded(const Tables& tables) {
  const auto& allocations = tables.rows<model::Allocation>();
  const auto is_freed = [](const model::Allocation& row) { return row.freed.has_value(); };
  return {{LossKind::kZoneRingFull, tables.zones().size()},
          {LossKind::kMarkRingFull, tables.rows<model::Mark>().size()},
          {LossKind::kValueRingFull, tables.rows<model::CounterValue>().size()},
          {LossKind::kCallRingFull, tables.calls().size()},
          {LossKind::kOpRingFull, tables.ops().size()},
          {LossKind::kMemoryRingFull, allocations.size()},
          {LossKind::kFreeRingFull, std::ranges::count_if(allocations, is_freed)},
          {LossKind::kFailureRingFull, tables.rows<model::AllocFailure>().size()},
          {LossKind::kScratchRingFull, tables.rows<model::Scratch>().size()},
          {LossKind::kQueueEventsFull, tables.rows<model::QueueEvent>().size()},
          {LossKind::kMemoryEventsFull, tables.rows<model::MemoryEvent>().size()}};
}

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest gives a fixture its parameter so.
class Flood : public InSession, public ::testing::WithParamInterface<uint32_t> {
 protected:
  void SetUp() override {
    const gpurec_session_options options{.size = sizeof(options),
                                         .sink = &valve.sink,
                                         .ring_bytes = 512 * kKiB,
                                         .flags = GPUREC_SESSION_BACKENDS};
    ASSERT_EQ(gpurec_session_start(&options), GPUREC_OK) << gpurec_last_error();
    EnableFamilies(16);
  }

  void TearDown() override {
    EnableFamilies(0);
    InSession::TearDown();
  }

  static void EnableFamilies(size_t capacity) {
    gpurec_events_enable(GPUREC_QUEUE_EVENTS, capacity);
    gpurec_events_enable(GPUREC_MEMORY_EVENTS, capacity);
  }

  // Twice the ring fills and is emptied, while the other threads go on.
  Counts FloodFromOneThread(uint32_t seed) {
    Flooder flooder(*gpurec_backend_recorder(recorder::kBackendAbi), seed);
    for (int round = 0; round < 2; ++round) {
      const bool leads = seed % kThreads == 0;
      if (leads) valve.refusing = true;
      flooder.Emit(leads ? 7000 : 2000);
      if (round == 1) flooder.EndAll();
      if (leads) valve.refusing = false;
      if (leads) gpurec_session_flush();
    }
    return flooder.emitted;
  }

  static constexpr uint32_t kThreads = 4;
  Valve valve{.next = gpurec_buffer_sink(buffer.get())};
};

TEST_P(Flood, RecordedPlusLostIsEmittedForEachKindOfEvent) {
  std::vector<std::future<Counts>> threads(kThreads);
  for (uint32_t seed = GetParam() * kThreads; auto& thread : threads) {
    thread = std::async(std::launch::async, [this, seed] { return FloodFromOneThread(seed); });
    ++seed;
  }
  Counts emitted;
  for (auto& thread : threads) {
    for (const auto& [kind, count] : thread.get()) emitted[kind] += count;
  }
  const Tables tables = Stop();
  Counts lost;
  for (const auto& [kind, count] : tables.summary.losses) lost[kind] = count;

  for (const auto& [kind, recorded] : Recorded(tables)) {
    SCOPED_TRACE(static_cast<int>(kind));
    EXPECT_TRUE(recorded > 0 && lost[kind] > 0) << "the flood must both fit and overflow";
    EXPECT_EQ(recorded + lost[kind], emitted.at(kind));
  }
  // Whatever began on the host has ended. A GPU's zone has its times, or they are counted.
  const auto open =
      std::ranges::count_if(tables.zones(), [](const model::Zone& zone) { return !zone.end; });
  EXPECT_EQ(open, lost[LossKind::kZoneEndRingFull]);
  EXPECT_EQ(lost[LossKind::kUnbalancedRange], 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Flood, ::testing::Range(0U, 4U));

}  // namespace
}  // namespace gpurec::testing
