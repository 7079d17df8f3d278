// The drain over a make-believe device. Its records are made by hand, so all of version 11 is
// synthetic here; tests/e2e/sources/test_counters.py has real objects of version 10.

#include "record/counters/drain.h"

#include <gmock/gmock.h>

#include <cstring>
#include <semaphore>
#include <utility>

namespace gpurec::counters {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Counts = std::vector<uint64_t>;

class Kept final : public Output {
 public:
  uint64_t Epoch() override { return epoch; }
  event::NameId Intern(std::string_view /*text*/) override { return event::NameId{1}; }
  void Note(std::string_view text) override { notes.emplace_back(text); }
  Time Now() override { return {}; }

  bool Append(const Event& event) override {
    if (room == 0) return false;
    --room;
    if (const auto* set = std::get_if<event::CounterSet>(&event)) sets.push_back(*set);
    if (const auto* gain = std::get_if<event::CounterGain>(&event)) gains.push_back(*gain);
    return true;
  }

  Counts TakeCounts() {
    Counts counts;
    for (const auto& gain : std::exchange(gains, {})) counts.push_back(gain.count);
    return counts;
  }

  uint64_t epoch = 1;
  size_t room = SIZE_MAX;
  std::vector<event::CounterSet> sets;
  std::vector<event::CounterGain> gains;
  std::vector<std::string> notes;
};

// A code object has one function of two counters. These are the words at which its parts start.
enum Word : uint8_t { kTable = 0, kVersion = 15, kCounters = 16, kFull = 18, kData = 20 };
constexpr Address kNames = 8;
constexpr Address kFirst = 0x100;
constexpr Address kSecond = 0x200;

struct Device {
  uint64_t& At(Address object, size_t word) { return words.at((object / 8) + word); }

  // `pointers` is the length of its table.
  void Load(Address object, uint64_t version, size_t pointers) {
    const auto at = [&](size_t word) { return object + (8 * word); };
    const bool long_records = version == 11;
    Counts table{kNames,    kNames + 8, at(kCounters),
                 at(kFull), at(kData),  at(kData + (long_records ? 9 : 8))};
    if (pointers > 7) table.insert(table.end(), {at(kFull), at(kData)});
    table.push_back(at(kVersion));
    std::fill_n(&At(object, 0), 32, 0);
    std::ranges::copy(table, &At(object, kTable));
    At(object, kVersion) = version;
    At(object, kData + 2) = at(kCounters) - at(kData);
    if (long_records) At(object, kData + 3) = at(kFull) - at(kData);
    At(object, kData + (long_records ? 7 : 6)) = 2;
  }

  std::string uuid;
  Counts words = Counts(128);
};

class Finder final : public Runtime {
 public:
  void See(Device& device, Address object, size_t pointers = 7) {
    devices_[device.uuid] = &device;
    seen.push_back({.load = ++loads_,
                    .address = object,
                    .bytes = 8 * pointers,
                    .uuid = device.uuid,
                    .architecture = "gfx90a",
                    .origin = "kernels.co"});
  }

  Status Find(std::vector<Table>& tables) noexcept override {
    if (finding.kind == Status::Kind::kDone) tables = seen;
    return finding;
  }

  Status Copy(const Table& table, Address from, std::span<uint8_t> to) noexcept override {
    if (copying.kind != Status::Kind::kDone) return copying;
    const auto memory = std::as_bytes(std::span(devices_[table.uuid]->words));
    if (from > memory.size() || to.size() > memory.size() - from) return Status::Failed("unmapped");
    std::memcpy(to.data(), &memory[from], to.size());
    return Status::Done();
  }

  void AwaitIdle() noexcept override { idle(); }

  std::vector<Table> seen;
  Status finding;
  Status copying;
  std::function<void()> idle = [] {};

 private:
  std::map<std::string, Device*> devices_;
  uint64_t loads_ = 0;
};

struct CounterDrain : ::testing::Test {
  CounterDrain() {
    drain.Add(shadows);
    drain.Add(walk);
  }

  void Load(Address object, uint64_t count, uint64_t version = 10, size_t pointers = 7) {
    gpu.Load(object, version, pointers);
    gpu.At(object, kCounters) = count;
    walk.See(gpu, object, pointers);
  }

  Counts Drained() {
    drain.Run();
    return output.TakeCounts();
  }

  Device gpu{.uuid = "first"};
  Finder shadows;
  Finder walk;
  Kept output;
  ProcessDrain drain{output};
};

TEST_F(CounterDrain, WritesASetOnceHoweverManyWaysFindIt) {
  Load(kFirst, 5);
  walk.seen.push_back(walk.seen.front());
  walk.See(gpu, kFirst);
  shadows.See(gpu, kFirst);
  EXPECT_THAT(Drained(), ElementsAre(5));
  EXPECT_EQ(output.sets.size(), 1);
  EXPECT_THAT(output.notes, IsEmpty());
}

TEST_F(CounterDrain, AWayThatComesOrGoesChangesNothing) {
  Load(kFirst, 5);
  EXPECT_THAT(Drained(), ElementsAre(5));
  shadows.See(gpu, kFirst);
  EXPECT_THAT(Drained(), IsEmpty());
  walk.seen.clear();
  gpu.At(kFirst, kCounters) = 7;
  EXPECT_THAT(Drained(), ElementsAre(2));
  EXPECT_EQ(output.sets.size(), 1);
}

TEST_F(CounterDrain, SharedNamesDoNotMakeOneSet) {
  Load(kFirst, 5);
  Load(kSecond, 6);
  EXPECT_THAT(Drained(), ElementsAre(5, 6));
}

TEST_F(CounterDrain, EqualAddressesOnTwoDevicesAreTwoSets) {
  Load(kFirst, 5);
  Device other = gpu;
  other.uuid = "second";
  walk.See(other, kFirst);
  EXPECT_THAT(Drained(), ElementsAre(5, 5));
}

TEST_F(CounterDrain, AnAddressUsedAgainIsANewSet) {
  Load(kFirst, 5);
  EXPECT_THAT(Drained(), ElementsAre(5));
  walk.seen.clear();
  Load(kFirst, 8);
  EXPECT_THAT(Drained(), ElementsAre(8));
  EXPECT_EQ(output.sets.size(), 2);
}

TEST_F(CounterDrain, ACounterThatTheProgramResetStartsAgain) {
  Load(kFirst, 5);
  Drained();
  gpu.At(kFirst, kCounters) = 2;
  EXPECT_THAT(Drained(), ElementsAre(2));
}

TEST_F(CounterDrain, AFullRingAtAnyPointNeitherHidesNorDoubles) {
  for (size_t room = 0; room < 5; ++room) {
    walk.seen.clear();
    Load(kFirst, 5);
    gpu.At(kFirst, kCounters + 1) = 9;
    output.room = room;
    EXPECT_FALSE(drain.Run());
    EXPECT_THAT(output.notes.back(), HasSubstr("--ring-size"));
    output.room = SIZE_MAX;
    EXPECT_THAT(Drained(), ElementsAre(5, 9));
    EXPECT_EQ(output.sets.size(), room + 1);
  }
}

TEST_F(CounterDrain, AFailedCopyIsANoteAndTheNextDrainMakesUpForIt) {
  Load(kFirst, 5);
  Drained();
  gpu.At(kFirst, kCounters) = 7;
  walk.copying = Status::Failed("the GPU fell off the bus");
  EXPECT_FALSE(drain.Run());
  EXPECT_THAT(output.notes, ElementsAre(HasSubstr("the GPU fell off the bus")));
  walk.copying = Status::Done();
  EXPECT_THAT(Drained(), ElementsAre(2));
}

TEST_F(CounterDrain, AnotherWayStandsInForOneThatFails) {
  Load(kFirst, 5);
  shadows.See(gpu, kFirst);
  Drained();
  gpu.At(kFirst, kCounters) = 7;
  shadows.copying = Status::Failed("no runtime");
  EXPECT_THAT(Drained(), ElementsAre(2));
  EXPECT_THAT(output.notes, IsEmpty());
}

TEST_F(CounterDrain, AFailedWalkForgetsNothing) {
  Load(kFirst, 5);
  Drained();
  walk.finding = Status::Failed("the loader extension is missing");
  EXPECT_FALSE(drain.Run());
  EXPECT_THAT(output.notes, ElementsAre(HasSubstr("the loader extension is missing")));
  walk.finding = Status::Done();
  EXPECT_THAT(Drained(), IsEmpty());
}

TEST_F(CounterDrain, WhatHasJustBeenUnloadedIsNoFailure) {
  Load(kFirst, 5);
  walk.copying = Status::Skipped();
  EXPECT_TRUE(drain.Run());
  EXPECT_THAT(output.notes, IsEmpty());
}

TEST_F(CounterDrain, DescribesASetAgainToANewTrace) {
  Load(kFirst, 5);
  Drained();
  output.epoch = 2;
  gpu.At(kFirst, kCounters) = 7;
  EXPECT_THAT(Drained(), ElementsAre(2));
  EXPECT_EQ(output.sets.size(), 2);
}

TEST_F(CounterDrain, ReadsBothVersionsInAllThreeTables) {
  struct Case {
    uint64_t version;
    size_t pointers;
    uint64_t count;
    uint64_t full;
  };
  for (const Case& one :
       {Case{10, 7, 96, 0}, {10, 9, 96, 0}, {11, 7, 96, 0}, {11, 9, 96, 64}, {11, 13, 160, 64}}) {
    walk.seen.clear();
    Load(kFirst, 96, one.version, one.pointers);
    gpu.At(kFirst, kFull) = 64;
    ASSERT_TRUE(drain.Run());
    EXPECT_EQ(output.sets.back().has_full, one.full != 0 ? 1 : 0);
    EXPECT_EQ(output.gains.back().count, one.count);
    EXPECT_EQ(output.gains.back().full, one.full);
  }
}

TEST_F(CounterDrain, RefusesABadTableByNameAndGoesOnToTheNext) {
  struct Case {
    size_t word;
    uint64_t value;
    const char* cause;
  };
  for (const Case& one :
       {Case{kVersion, 12, "raw profile version is 12"},
        {kVersion, 10 | (1ULL << 60), "variant 0x1000000000000000"},
        {kTable + 1, 0, "names section has absurd bounds"},
        {kTable + 3, 1ULL << 40, "counters section has absurd bounds"},
        {kTable + 5, kFirst + (8UL * kData) + 72, "data section has absurd bounds"},
        {kTable + 6, 0, "has no version"},
        {kTable + 6, 1ULL << 40, "unmapped"},
        {kData + 2, 8, "outside its counters section"},
        {kData + 6, 3, "puts 3 counters"}}) {
    walk.seen.clear();
    Load(kFirst, 5);
    Load(kSecond, 6);
    gpu.At(kFirst, one.word) = one.value;
    EXPECT_THAT(Drained(), ElementsAre(6));
    EXPECT_THAT(output.notes.back(), AllOf(HasSubstr("kernels.co"), HasSubstr(one.cause)));
  }
}

TEST_F(CounterDrain, RefusesATableOfAnUnknownSize) {
  Load(kFirst, 5, 11, 11);
  EXPECT_THAT(Drained(), IsEmpty());
  EXPECT_THAT(output.notes, ElementsAre(HasSubstr("its table has 88 bytes")));
}

TEST_F(CounterDrain, AtExitWaitsForRunningKernels) {
  Load(kFirst, 5);
  walk.idle = [this] { gpu.At(kFirst, kCounters) = 7; };
  drain.RunAtExit();
  EXPECT_THAT(output.TakeCounts(), ElementsAre(5, 2));
}

TEST_F(CounterDrain, AStuckKernelNeitherHoldsTheExitNorHidesEarlierCounts) {
  Load(kFirst, 5);
  static std::binary_semaphore never(0);
  walk.idle = [] { never.acquire(); };
  static ProcessDrain hasty(output, std::chrono::milliseconds(500));
  hasty.Add(walk);
  hasty.RunAtExit();
  EXPECT_THAT(output.TakeCounts(), ElementsAre(5));
  EXPECT_THAT(output.notes, ElementsAre(HasSubstr("still busy at exit")));
}

}  // namespace
}  // namespace gpurec::counters
