#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <thread>

#include "base/mapping.h"
#include "record/ring/reader.h"
#include "record/ring/thread_writer.h"

namespace gpurec::ring {
namespace {

using event::Call;
using event::CallEnd;

struct Fixture {
  Mapping memory = Mapping::Anonymous(kMinRingBytes);
  Ring ring = Ring::Format(memory.bytes());
  RingReader reader{ring};

  // Calls `visit(thread, event)` for all that is unread, and releases it. False at damage.
  template <class Visit>
  bool Drain(Visit visit) const {
    bool intact = true;
    Bytes records;
    uint32_t thread = 0;
    for (const Extent& extent : reader.Unread()) {
      intact &=
          reader.Copy(extent, records) && ForEachRecord(
                                              records, [&](uint32_t next) { thread = next; },
                                              [&](const auto& event) { visit(thread, event); });
      reader.Release(extent);
    }
    return intact;
  }

  // The times of each thread's calls.
  void DrainCalls(std::map<uint32_t, std::vector<int64_t>>& into) const {
    EXPECT_TRUE(Drain([&]<class Event>(uint32_t thread, const Event& event) {
      if constexpr (std::is_same_v<Event, Call>) into[thread].push_back(ToNs(event.time));
    }));
  }
};

Call Numbered(int64_t number) { return {.time = TimeFromNs(number)}; }

size_t FillUp(RingWriter& writer) {
  size_t count = 0;
  while (writer.Append(Call())) ++count;
  return count;
}

RC_GTEST_PROP(Ring, GivesBackWhatWasAcceptedOnceAndInOrder,
              (const std::vector<std::pair<uint8_t, uint16_t>>& steps)) {
  const Fixture f;
  SharedWriter shared(f.ring, Family::kCalls);
  std::map<uint32_t, std::unique_ptr<ThreadWriter>> writers;
  std::map<uint32_t, std::vector<int64_t>> accepted;
  std::map<uint32_t, std::vector<int64_t>> read;
  int64_t number = 0;
  for (const auto& [choice, amount] : steps) {
    const uint32_t thread = choice % 12U;
    auto& writer = writers[thread];
    if (!writer || choice % 5 == 0) {
      writer = std::make_unique<ThreadWriter>(shared, thread);
    }
    for (int count = amount % 4000; count > 0; --count) {
      if (writer->Append(Numbered(++number))) accepted[thread].push_back(number);
    }
    if (choice % 11 == 0) f.DrainCalls(read);
  }
  f.DrainCalls(read);
  RC_ASSERT(read == accepted);
}

RC_GTEST_PROP(Ring, IsReadSafelyWhateverIsWrittenOverIt, (uint32_t seed)) {
  const Fixture f;
  RingWriter writer(f.ring, Family::kCalls, 1);
  FillUp(writer);
  std::mt19937 random(seed);
  for (int stray = 0; stray < 2000; ++stray) {
    const size_t block = random() % (kMinRingBytes / kBlockBytes) * kBlockBytes;
    f.memory.bytes()[block + (random() % (stray % 2 == 0 ? 64 : kBlockBytes))] = random() & 0xff;
  }
  size_t events = 0;
  f.Drain([&](uint32_t /*thread*/, const auto& /*event*/) { ++events; });
  RC_ASSERT(events <= kMinRingBytes / RecordBytes(0));
}

TEST(Ring, LetsEveryOpenCallEndWhenItIsFull) {
  const Fixture f;
  RingWriter writer(f.ring, Family::kCalls, 1);
  for (int depth = 0; depth < 5; ++depth) ASSERT_TRUE(writer.Open<CallEnd>(Call()));
  FillUp(writer);
  EXPECT_FALSE(writer.Open<CallEnd>(Call()));
  for (int depth = 0; depth < 5; ++depth) EXPECT_TRUE(writer.Close(CallEnd()));
  EXPECT_FALSE(writer.Close(CallEnd()));

  int ends = 0;
  EXPECT_TRUE(f.Drain(
      [&]<class Event>(uint32_t, const Event&) { ends += std::is_same_v<Event, CallEnd>; }));
  EXPECT_EQ(ends, 5);
}

TEST(Ring, KeepsRoomForMoreEndsThanABlockHolds) {
  const Fixture f;
  RingWriter writer(f.ring, Family::kCalls, 1);
  int open = 0;
  while (writer.Open<CallEnd>(Call())) ++open;
  EXPECT_GT(open, 1500);
  FillUp(writer);
  int ends = 0;
  while (writer.Close(CallEnd())) ++ends;
  EXPECT_EQ(ends, open);
  EXPECT_TRUE(f.Drain(
      [&]<class Event>(uint32_t, const Event&) { ends -= std::is_same_v<Event, CallEnd>; }));
  EXPECT_EQ(ends, 0);
}

// Each stops inside a call. Some have been busy enough to earn a block of their own.
TEST(Ring, HasRoomLeftBesideThreadsThatHaveGoneQuiet) {
  constexpr uint32_t kQuiet = 1000;
  const Fixture f;
  SharedWriter shared(f.ring, Family::kCalls);
  std::deque<ThreadWriter> threads;
  std::map<uint32_t, std::vector<int64_t>> read;
  for (uint32_t thread = 0; thread < kQuiet; ++thread) {
    ThreadWriter& writer = threads.emplace_back(shared, thread);
    ASSERT_TRUE(writer.Open<CallEnd>(Call()));
    for (int call = 0; call < (thread % 10 == 0 ? 200 : 1); ++call) {
      ASSERT_TRUE(writer.Append(Call())) << thread;
    }
    f.DrainCalls(read);
  }
  EXPECT_EQ(read.size(), kQuiet);

  ThreadWriter late(shared, kQuiet);
  EXPECT_FALSE(late.Close(CallEnd()));
  size_t calls = 0;
  while (late.Append(Call())) ++calls;
  EXPECT_GT(calls * RecordBytes(sizeof(Call)), kMinRingBytes / 3);
  for (ThreadWriter& writer : threads) EXPECT_TRUE(writer.Close(CallEnd()));
}

TEST(Ring, GrowsOnlyAsFarAsItsBudgetAndLeavesSomeForALaterRing) {
  Budget budget{.limit = 400 * kKiB};
  std::array<Fixture, 2> rings;
  for (Fixture& f : rings) {
    f.ring.budget = &budget;
    f.ring.ceiling = budget.limit;
    RingWriter writer(f.ring, Family::kCalls, 1);
    EXPECT_GT(FillUp(writer), 1000);
    EXPECT_EQ(f.reader.Hindrance(), ENOSPC);
  }
  EXPECT_EQ(budget.taken, budget.limit);
}

TEST(Ring, KeepsRoomForEachFamilyThroughAFloodOfAnother) {
  const Fixture f;
  RingWriter calls(f.ring, Family::kCalls, 1);
  RingWriter ops(f.ring, Family::kOps, 1);
  RingWriter definitions(f.ring, Family::kDefinitions, 1);
  FillUp(calls);
  EXPECT_GT(FillUp(ops), 0);
  EXPECT_TRUE(definitions.Append(event::Name{.text = "still room"}));
}

// An idle collector counts on this when it sleeps longer.
TEST(Ring, OfTheDefaultSizeHoldsAWholeBurstWithNoCollector) {
  const Mapping memory = Mapping::Anonymous(kDefaultRingBytes);
  const Ring ring = Ring::Format(memory.bytes());
  RingWriter calls(ring, Family::kCalls, 1);
  RingWriter ops(ring, Family::kOps, 2);
  for (int kernel = 0; kernel < 50'000; ++kernel) {
    ASSERT_TRUE(calls.Open<CallEnd>(event::Launch()) && ops.Append(event::Kernel())) << kernel;
    calls.Close(CallEnd());
  }
}

TEST(Ring, HasRoomAgainOnceItIsDrained) {
  const Fixture f;
  RingWriter writer(f.ring, Family::kCalls, 1);
  const size_t first = FillUp(writer);
  EXPECT_DOUBLE_EQ(f.reader.Backlog(),
                   55.0 / 63);  // All but its last block and seven families' own.
  f.Drain([](uint32_t /*thread*/, const auto& /*event*/) {});
  EXPECT_EQ(f.reader.Backlog(), 0);
  EXPECT_GT(FillUp(writer), first * 9 / 10);
}

TEST(Ring, RefusesACopyOfABlockThatWasReused) {
  const Fixture f;
  ASSERT_TRUE(RingWriter(f.ring, Family::kCalls, 1).Append(Call()));
  const Extent seen = f.reader.Unread().at(0);
  f.reader.Release(seen);
  ASSERT_TRUE(RingWriter(f.ring, Family::kCalls, 2).Append(Call()));
  Bytes records;
  EXPECT_FALSE(f.reader.Copy(seen, records));
}

TEST(Ring, OfAnotherVersionOrSizeIsNotAttached) {
  const Fixture f;
  EXPECT_TRUE(Ring::Attach(f.memory.bytes()));
  EXPECT_FALSE(Ring::Attach(f.memory.bytes().first(100)));
  ++f.ring.header->version;
  EXPECT_FALSE(Ring::Attach(f.memory.bytes()));
}

TEST(Ring, RecordedPlusLostIsEmittedUnderEightThreads) {
  constexpr uint32_t kThreads = 8;
  constexpr int64_t kEach = 100'000;
  const Fixture f;
  SharedWriter shared(f.ring, Family::kCalls);
  std::atomic<uint32_t> running = kThreads;
  std::vector<std::jthread> threads(kThreads);
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      ThreadWriter writer(shared, thread);
      for (int64_t number = 1; number <= kEach; ++number) {
        if (writer.Append(Numbered(number))) continue;
        CountLoss(f.ring, event::LossKind::kCallRingFull, 1, TimeFromNs(number));
      }
      --running;
    });
  }
  std::map<uint32_t, std::vector<int64_t>> read;
  while (running > 0) f.DrainCalls(read);
  f.DrainCalls(read);

  uint64_t total = 0;
  for (const event::Loss& loss : f.reader.Losses()) total += loss.total;
  for (const auto& [thread, numbers] : read) {
    EXPECT_EQ(std::ranges::adjacent_find(numbers, std::greater_equal()), numbers.end());
    total += numbers.size();
  }
  EXPECT_EQ(total, kThreads * kEach);
}

TEST(Ring, NeverGivesAResultBeforeItsLaunch) {
  constexpr uint64_t kLaunches = 100'000;
  const Fixture f;
  std::atomic<uint64_t> launched = 0;
  const std::jthread launcher([&] {
    RingWriter writer(f.ring, Family::kCalls, 1);
    for (uint64_t id = 1; id <= kLaunches; launched = id++) {
      while (!writer.Append(event::Launch{.id = event::LaunchId{id}})) std::this_thread::yield();
    }
  });
  const std::jthread reporter([&] {
    RingWriter writer(f.ring, Family::kOps, 2);
    event::Kernel kernel;
    for (uint64_t id = 1; id <= kLaunches; ++id) {
      kernel.launch = event::LaunchId{id};
      while (id > launched || !writer.Append(kernel)) std::this_thread::yield();
    }
  });

  event::LaunchId last_launch{};
  event::LaunchId last_result{};
  int early = 0;
  while (last_result != event::LaunchId{kLaunches}) {
    f.Drain([&]<class Event>(uint32_t /*thread*/, const Event& event) {
      if constexpr (std::is_same_v<Event, event::Launch>) last_launch = event.id;
      if constexpr (std::is_same_v<Event, event::Kernel>) last_result = event.launch;
      early += int{last_result > last_launch};
    });
    std::this_thread::yield();
  }
  EXPECT_EQ(early, 0);
}

}  // namespace
}  // namespace gpurec::ring
