// Counts to lines, from a mapping that is made by hand, and from every kind of damage to it.

#include <gmock/gmock.h>
#include <md5.h>

#include "analysis/counters/counters.h"
#include "record/counters/code_object.h"
#include "support/harness.h"

extern "C" [[gnu::used, gnu::retain]] void counters_test_marker() {}

namespace gpurec::analysis {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;

template <class Number>
std::string Raw(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

uint64_t Hash(const std::string& text) {
  std::array<uint64_t, 2> digest{};
  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, reinterpret_cast<const uint8_t*>(text.data()), text.size());
  MD5Final(reinterpret_cast<uint8_t*>(digest.data()), &context);
  return digest[0];
}

// A function on lines 1 to 6, with `then` on line 3 and `else`, the difference, on line 5.
model::CounterSet IfElse(model::Tally entry, model::Tally then) {
  const std::string files = "\2\7\0\2/d\3k.c"s;
  const std::string regions = "\1\1\1\1\5\3"s + "\1\1\1\5\2" + "\5\1\x09\2\2" + "\2\2\x09\2\1";
  return {.architecture = "sm_90",
          .has_full = true,
          .names = "\1\0f"s,
          .files = Raw(0U) + Raw(static_cast<uint32_t>(files.size())) + Raw(0U) + Raw(6U) + files,
          .regions = Raw(Hash("f")) + Raw(static_cast<uint32_t>(regions.size())) + Raw(7UL) +
                     Raw(Hash(files)) + regions,
          .functions = {{.name_hash = Hash("f"), .hash = 7, .count = 2}},
          .tallies = {{0, entry}, {1, then}}};
}

Profiles Merge(const model::CounterSet& set) {
  model::Catalog catalog;
  catalog.counter_sets.push_back(set);
  return MergeCounters(catalog, SamplingCheck());
}

CountedLine Else(model::Tally entry, model::Tally then) {
  return Merge(IfElse(entry, then)).profiles.at(0).files.at(0).lines.at(4);
}

TEST(CountedLines, LaneUseOfADifferenceIsGivenOnlyWhereItIsKnown) {
  EXPECT_EQ(Else({96, 96}, {32, 32}).count, 64);
  EXPECT_THAT(Else({96, 96}, {32, 32}).lane_use, Optional(1.0));
  EXPECT_THAT(Else({20, 0}, {5, 0}).lane_use, Optional(0.0));
  EXPECT_EQ(Else({96, 96}, {48, 0}).lane_use, std::nullopt);
}

TEST(CountedLines, ADrainInMidKernelMakesNoNegativeCount) {
  EXPECT_EQ(Else({10, 0}, {12, 0}).count, 0);
}

struct Launches {
  uint64_t counted = 0;
  std::vector<uint32_t> blocks;  // Of each launch, with 64 threads in each.
  bool complete = true;
  bool paused = false;
  uint64_t version = 11;
  const char* architecture = "gfx942";
};

Sampling SamplingOf(const Launches& run) {
  model::Catalog catalog;
  const model::Process& process =
      catalog.processes.emplace_back(model::Process{.complete = run.complete});
  model::CounterSet& set = catalog.counter_sets.emplace_back(IfElse({run.counted, 0}, {}));
  set.process = &process;
  set.version = run.version;
  set.architecture = run.architecture;
  SamplingCheck check;
  for (const uint32_t blocks : run.blocks) {
    std::array ops{model::GpuOp{
        .name = catalog.names.Intern("f"), .process = &process, .kind = model::OpKind::kKernel}};
    ops[0].shape.grid = {1, blocks, 1};
    ops[0].shape.block = {16, 4, 1};
    check.OnRows(model::Rows<model::GpuOp>(ops));
  }
  const std::array gaps{model::Gap{.process = &process}};
  if (run.paused) check.OnRows(model::Rows<model::Gap>(gaps));
  return MergeCounters(catalog, check).profiles.at(0).sampling;
}

TEST(Sampling, IsToldByTheThreadsThatWereLaunched) {
  using enum Sampling;
  EXPECT_EQ(SamplingOf({6464, {100, 1}}), kNone);
  EXPECT_EQ(SamplingOf({896, {100, 1}}), kCertain);  // 13 blocks and 1.
  EXPECT_EQ(SamplingOf({3200, {100}}), kCertain);    // -offload-pgo-sampling=1
  EXPECT_EQ(SamplingOf({64, {2}}), kCertain);
  EXPECT_EQ(SamplingOf({128, {1, 1}}), kNone);
  EXPECT_EQ(SamplingOf({.counted = 6400, .blocks = {100}, .paused = true}), kNone);
}

TEST(Sampling, StaysInDoubtWhereTheLaunchesCannotTell) {
  using enum Sampling;
  constexpr uint64_t kOfTheIr = 11 | (1ULL << 56);
  EXPECT_EQ(SamplingOf({832, {}}), kPossible);
  EXPECT_EQ(SamplingOf({1000, {100}}), kPossible);
  EXPECT_EQ(SamplingOf({.counted = 6400, .blocks = {100, 100}, .complete = false}), kPossible);
  EXPECT_EQ(SamplingOf({.counted = 64, .blocks = {1}, .paused = true}), kPossible);
  EXPECT_EQ(SamplingOf({.counted = 6400, .blocks = {100}, .version = kOfTheIr}), kPossible);
}

TEST(Sampling, IsNotSuspectedOfCompilersThatHaveNone) {
  EXPECT_EQ(SamplingOf({.counted = 832, .blocks = {100}, .version = 10}), Sampling::kNone);
  EXPECT_EQ(SamplingOf({.counted = 832, .blocks = {100}, .architecture = "sm_90"}),
            Sampling::kNone);
}

TEST(CountedLines, AnUnknownMappingIsRefusedByName) {
  model::CounterSet set = IfElse({}, {});
  set.files[12] = 9;
  EXPECT_THAT(Merge(set).profiles, IsEmpty());
  EXPECT_THAT(Merge(set).notes, ElementsAre(HasSubstr("it is of version 10")));
}

TEST(CountedLines, AnyDamageGivesCountsOrANote) {
  const model::CounterSet sound = IfElse({96, 96}, {48, 0});
  for (const auto section :
       {&model::CounterSet::names, &model::CounterSet::files, &model::CounterSet::regions}) {
    for (size_t at = 0; at < (sound.*section).size(); ++at) {
      for (int byte = -1; byte < 256; byte += byte < 64 ? 1 : 63) {
        model::CounterSet set = sound;
        std::string& bytes = set.*section;
        byte < 0 ? bytes.erase(at) : bytes.replace(at, 1, 1, static_cast<char>(byte));
        const Profiles merged = Merge(set);
        ASSERT_GE(merged.profiles.size() + merged.notes.size(), 1);
      }
    }
  }
}

TEST(CountedLines, CountsWithoutTheirDescriptionAreANote) {
  const event::CounterSetId id{1};
  const auto tables = testing::TraceBuilder()
                          .Add(event::CounterSection{id, event::Section::kNames, "\1"})
                          .Add(event::CounterSet{.section_bytes = 3, .id = id})
                          .Add(event::CounterGain{.count = 5, .set = id})
                          .Build();
  EXPECT_THAT(tables.catalog.counter_sets, IsEmpty());
  EXPECT_THAT(tables.catalog.notes.back().text, HasSubstr("read a whole trace"));
}

TEST(CodeObject, FindsSymbolsInAWholeFileAndNoneInAPart) {
  const std::string file = ReadSmallFile("/proc/self/exe", 1024 * kMiB).value_or("");
  const ByteView image(reinterpret_cast<const uint8_t*>(file.data()), file.size());
  EXPECT_THAT(counters::DefinedSymbols(image, "counters_test_"),
              ElementsAre("counters_test_marker"));
  EXPECT_EQ(counters::ReadCoverage(image), nullptr);
  for (size_t size = image.size() - 1; size > 0; size /= 2) {
    EXPECT_THAT(counters::DefinedSymbols(image.first(size), "counters_test_"), IsEmpty());
  }
}

}  // namespace
}  // namespace gpurec::analysis
