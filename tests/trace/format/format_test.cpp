#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "read/files/read.h"
#include "support/harness.h"
#include "trace/format/chunk_reader.h"
#include "trace/format/compression.h"
#include "trace/format/decoder.h"
#include "trace/format/encoder.h"
#include "trace/format/launch_table.h"

namespace gpurec::format {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::ThrowsMessage;
using testing::TraceBuilder;

// An item as text, field by field.
template <class Event>
std::string Show(const Event& event) {
  std::string text = std::to_string(Event::kType);
  ForEachField(event, [&]<class Field>(size_t /*index*/, const Field& field) {
    if constexpr (kCodingOf<Field> == Coding::kText) {
      text += " " + std::string(field);
    } else {
      text += " " + std::to_string(ToNumber(field));
    }
  });
  return text;
}

std::string Show(const Strand& strand) {
  return ::testing::PrintToString(
      std::tuple(strand.thread, strand.slot, strand.sequence, strand.end));
}

std::vector<std::string> Decode(const Chunk& chunk) {
  std::vector<std::string> items;
  Decoder().Decode(chunk.payload, [&](const auto& item) { items.push_back(Show(item)); });
  return items;
}

// Of every width, which uniform numbers are not.
uint64_t AnyNumber() {
  return *rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()) >>
         *rc::gen::resize(100, rc::gen::inRange(0, 64));
}

template <class Event>
Event WithAnyFields(Event event, const std::string& text) {
  ForEachField(event, [&]<class Field>(size_t /*index*/, Field& field) {
    if constexpr (kCodingOf<Field> == Coding::kText) {
      field = text;
    } else {
      field = FromNumber<Field>(AnyNumber());
    }
  });
  return event;
}

// Chunks have events in any order, and the last has one of every type besides.
RC_GTEST_PROP(Format, DecodesAnyEventsAsTheyWereEncoded, (const std::string& text)) {
  constexpr unsigned kStrand = 0;
  const auto& every = event::All::kTypes;
  const auto any_type = rc::gen::weightedOneOf<unsigned>(
      {{4, rc::gen::elementOf(every)}, {1, rc::gen::just(kStrand)}});
  Encoder encoder;
  for (int chunks = *rc::gen::inRange(1, 4); chunks > 0; --chunks) {
    auto types = *rc::gen::container<std::vector<unsigned>>(any_type);
    types.insert(types.begin(), kStrand);
    if (chunks == 1) types.insert(types.end(), every.begin(), every.end());
    std::vector<std::string> added;
    for (const unsigned type : types) {
      if (type == kStrand) {
        const Strand strand{FromNumber<uint32_t>(AnyNumber()), FromNumber<uint32_t>(AnyNumber()),
                            AnyNumber(), FromNumber<uint32_t>(AnyNumber())};
        encoder.Add(strand);
        added.push_back(Show(strand));
      }
      event::All::WithType(type, [&](auto blank) {
        const auto event = WithAnyFields(blank, text);
        encoder.Add(event);
        added.push_back(Show(event));
      });
    }
    RC_ASSERT(added.size() == types.size());
    RC_ASSERT(Decode(encoder.Finish(ChunkType::kEvents, 1)) == added);
  }
}

TEST(TimeColumn, KeepsTheEdgesOfEveryWidth) {
  std::vector<uint64_t> deltas;
  for (int bit = 0; bit < 64; ++bit) {
    const uint64_t edge = uint64_t{1} << bit;
    deltas.insert(deltas.end(), {edge - 1, edge, edge + 1, 0 - edge, 1 - edge});
  }
  TimeColumnWriter writer;
  for (const uint64_t delta : deltas) writer.Put(delta);
  ColumnWriter packed;
  writer.Finish([&](const ColumnWriter& column) { packed.Put(column.bytes()); });
  ColumnReader in(packed.bytes());
  TimeColumnReader reader(in);
  for (const uint64_t delta : deltas) EXPECT_EQ(reader.Get(), delta);
  EXPECT_THROW(reader.Get(), MalformedChunk);
}

// Events as a later or an earlier gpurec might write them.
template <uint8_t kAs>
struct Longer : event::Call {
  Time extra_time;
  std::string_view extra_text = "new";

  static constexpr uint8_t kType = kAs;
  using Stored = Call::Stored::And<&Longer::extra_time, &Longer::extra_text>;
};

struct ShorterCallEnd : event::CallEnd {
  using Stored = event::Fields<&CallEnd::time>;
};

struct ShorterCall : event::Call {
  using Stored = event::Fields<&Call::time>;
};

TEST(Format, SkipsUnknownTypesAndFieldsAndZeroesMissingOnes) {
  Encoder encoder;
  encoder.Add(Longer<100>{{TimeFromNs(5)}, TimeFromNs(900)});
  encoder.Add(Longer<event::Call::kType>{{TimeFromNs(10), event::NameId{3}}, TimeFromNs(800)});
  encoder.Add(ShorterCallEnd{{TimeFromNs(20), 7}});
  EXPECT_THAT(Decode(encoder.Finish(ChunkType::kEvents, 1)),
              ElementsAre(Show(Strand()), "5 10 3 0 0 0 0 0 0 0", "7 20 0 0"));
}

TEST(Format, CarriesNothingOverFromTheChunkBefore) {
  Decoder decoder;
  const auto pass = [&](const auto& event) {
    Encoder encoder;
    encoder.Add(event);
    std::string last;
    decoder.Decode(encoder.Finish(ChunkType::kEvents, 1).payload,
                   [&](const auto& item) { last = Show(item); });
    return last;
  };
  EXPECT_EQ(pass(Longer<event::Call::kType>{{TimeFromNs(10), event::NameId{3}}}),
            "5 10 3 0 0 0 0 0 0 0");
  EXPECT_EQ(pass(ShorterCall{{TimeFromNs(20), event::NameId{3}}}), "5 20 0 0 0 0 0 0 0 0");
  const event::Launch launch{.id = event::LaunchId{7}};
  EXPECT_EQ(pass(launch), Show(launch));
  EXPECT_EQ(pass(launch), Show(launch));
}

TEST(Format, RefusesAnEventWhoseNumbersRunPastTheirColumn) {
  const auto with_values = [](const Bytes& values) {
    ColumnWriter out;
    out.Put(Bytes{1, 0, 0, 0, 0});
    out.Put(Bytes{event::CallEnd::kType});
    for (const unsigned number : {unsigned{event::CallEnd::kType}, 3U, 2U, 0U, 0U}) out.Put(number);
    for (const Bytes& column : {values, Bytes{9}, Bytes()}) out.Put(column);
    return Chunk{.payload = Compress(out.bytes(), {})};
  };
  EXPECT_THAT(Decode(with_values({1, 0x80, 1})), ElementsAre(Show(Strand()), "7 9 1 128"));
  for (const Bytes& values : {Bytes(), Bytes{1}, Bytes{1, 0x80}, Bytes(30, 0x80)}) {
    EXPECT_THROW(Decode(with_values(values)), MalformedChunk);
  }
}

RC_GTEST_PROP(LaunchTable, HoldsWhatAMapWould, (const std::vector<uint8_t>& moves)) {
  LaunchTable table;
  std::map<event::LaunchId, uint64_t> tags;
  for (uint64_t tag = 0; const uint8_t move : moves) {
    const event::LaunchId id{uint64_t{move / 4U} * 89};
    if (move % 4 == 0) {
      table.Erase(id);
      tags.erase(id);
      RC_ASSERT(table.Find(id) == nullptr);
    } else {
      table.Add({.id = id}, 0, tags[id] = ++tag);
    }
  }
  RC_ASSERT(table.size() == tags.size());
  for (const auto& [id, tag] : tags) RC_ASSERT(table.Find(id)->tag == tag);
}

Bytes WithChunk(const Chunk& chunk) {
  Bytes trace = TraceBuilder().Kernel("a", 0us, 1us).bytes();
  std::ranges::copy(Serialize(chunk), std::back_inserter(trace));
  return trace;
}

TEST(Format, SkipsAnUnknownChunkUnlessItIsRequired) {
  Chunk chunk{.header = {.type = ChunkType{77}}, .payload = {1, 2, 3}};
  const testing::Tables tables = testing::Read(WithChunk(chunk));
  EXPECT_EQ(tables.ops().size(), 1);
  EXPECT_EQ(tables.catalog.runs[0].damaged_bytes, 0);
  chunk.header.flags = kChunkRequired;
  EXPECT_THAT([&] { testing::Read(WithChunk(chunk)); },
              ThrowsMessage<Error>(HasSubstr("upgrade gpurec")));
}

TEST(Format, StopsAtARequiredEventThatItDoesNotKnow) {
  Encoder encoder;
  encoder.Add(Longer<kFirstRequiredType>());
  EXPECT_THAT([&] { testing::Read(WithChunk(encoder.Finish(ChunkType::kEvents, 1))); },
              ThrowsMessage<Error>(HasSubstr("needs event type 128")));
}

TEST(Format, RefusesSizesOverItsLimits) {
  const Chunk bomb{.header = {.type = ChunkType::kEvents},
                   .payload = Compress(Bytes(kMaxExpandedBytes + 1), {})};
  Bytes expanded;
  EXPECT_THROW(Expand(bomb.payload, expanded), MalformedChunk);
  EXPECT_EQ(expanded.capacity(), 0);
  EXPECT_GT(testing::Read(WithChunk(bomb)).catalog.runs[0].damaged_bytes, 0);

  const Chunk giant{.header = {.type = ChunkType{77}}, .payload = Bytes(kMaxPayloadBytes + 1)};
  EXPECT_GT(testing::Read(WithChunk(giant)).catalog.runs[0].damaged_bytes, kMaxPayloadBytes);
}

// Four chunks of one kernel each.
Bytes FourChunks() {
  TraceBuilder builder;
  builder.Launch("a", 0us).Kernel("a", 1us, 2us).EndChunk();
  for (const auto at : {10us, 20us, 30us}) {
    builder.Launch("a", at).Kernel("a", at + 1us, at + 2us).EndChunk();
  }
  return builder.Exit().bytes();
}

TEST(Format, OpensCutAtAnyByteWithEveryWholeChunk) {
  const Bytes whole = FourChunks();
  const auto chunks = testing::ChunksOf(whole);
  for (size_t size = 0; size <= whole.size(); ++size) {
    const auto whole_chunks = std::ranges::count_if(chunks, [&](const auto& chunk) {
      return chunk.second.process == 1 &&
             chunk.first + sizeof(ChunkHeader) + chunk.second.payload_bytes <= size;
    });
    const testing::Tables tables = testing::Read(ByteView(whole).first(size));
    EXPECT_EQ(std::ssize(tables.ops()), std::min<ptrdiff_t>(whole_chunks, 4)) << size;
    EXPECT_EQ(tables.summary.complete, size == whole.size()) << size;
    EXPECT_EQ(tables.catalog.runs[0].damaged_bytes, 0) << size;
  }
}

TEST(Format, LosesOnlyTheChunkInWhichAnyByteIsChanged) {
  const Bytes whole = FourChunks();
  for (size_t at = sizeof(FileHeader); at < whole.size(); ++at) {
    Bytes damaged = whole;
    damaged[at] ^= 0x40;
    const testing::Tables tables = testing::Read(damaged);
    EXPECT_GE(tables.ops().size(), 3) << at;
    EXPECT_FALSE(tables.summary.complete) << at;
    EXPECT_THAT(tables.summary.notes, ElementsAre(HasSubstr("is damaged"))) << at;
  }
}

TEST(ChunkReader, FindsNoDamageInAnEndThatIsCutOffAndWrittenAgain) {
  const auto chunk_of = [](size_t bytes, uint8_t fill) {
    return Serialize(Chunk{.payload = Bytes(bytes, fill)});
  };
  for (const size_t bytes : {size_t{10}, size_t{1000}}) {
    const File file = testing::FileWith(Serialize(FileHeader()));
    for (const Bytes& chunk : {chunk_of(10, 1), chunk_of(2000, 2)})
      file.WriteAt(file.Size(), chunk);
    ChunkReader reader(file);
    ASSERT_TRUE(reader.Next());
    file.Truncate(reader.offset());
    EXPECT_FALSE(ChunkReader(reader).Next());
    file.WriteAt(reader.offset(), chunk_of(bytes, 3));
    EXPECT_EQ(reader.Next().value_or(Chunk()).payload, Bytes(bytes, 3));
    EXPECT_EQ(reader.TakeDamagedBytes(), 0);
  }
}

TEST(ChunkReader, SeeksTheSegmentThatAWalkWouldFindInATraceCutAnywhere) {
  Bytes trace = Serialize(FileHeader());
  std::map<int64_t, size_t> segments;  // Where each begins, by its time.
  const auto append = [&](const Chunk& chunk) {
    std::ranges::copy(Serialize(chunk), std::back_inserter(trace));
  };
  for (int64_t ns = 0; ns < 40; ++ns) {
    if (ns % 7 < 2) {
      segments[ns] = trace.size();
      append({.header = {.type = ChunkType::kSegment, .first_ns = ns, .last_ns = ns}});
    }
    append({.header = {.last_ns = ns + 1}, .payload = Bytes(static_cast<size_t>(ns * 37 % 100))});
  }
  for (size_t size = trace.size(); size > 200; size -= 97) {
    const File file = testing::FileWith(ByteView(trace).first(size));
    std::erase_if(segments, [&](auto each) { return each.second + sizeof(ChunkHeader) > size; });
    for (int64_t ns = 1; ns < 42; ++ns) {
      ChunkReader reader(file);
      reader.SeekSegmentBefore(ns);
      EXPECT_EQ(reader.offset(), std::prev(segments.lower_bound(ns))->second) << size << " " << ns;
      EXPECT_EQ(reader.TakeDamagedBytes(), 0);
    }
  }
}

Bytes WithoutFirstSegment(Bytes trace) {
  const auto chunks = testing::ChunksOf(trace);
  const auto second = std::ranges::find(chunks.begin() + 1, chunks.end(), ChunkType::kSegment,
                                        [](const auto& chunk) { return chunk.second.type; });
  if (second == chunks.end()) throw Error("the trace has one segment");
  trace.erase(trace.begin() + sizeof(FileHeader),
              trace.begin() + static_cast<ptrdiff_t>(second->first));
  return trace;
}

TEST(Format, HasSegmentsThatAreReadWithoutWhatCameBefore) {
  TraceBuilder builder(/*segment_bytes=*/1);
  builder.Launch("before", 0us).Kernel("before", 1us, 2us).Launch("across", 3us);
  builder.OnStream(2).Launch("stuck", 4us).Add(event::Call{.time = testing::At(5us)});
  builder.Add(event::Loss{.total = 6, .kind = event::LossKind::kCallRingFull}).EndChunk();
  const Bytes whole = builder.OnStream(1).Kernel("across", 7us, 8us).bytes();

  const testing::Tables tables = testing::Read(WithoutFirstSegment(whole));
  EXPECT_THAT(tables.Tally(), ElementsAre(Pair("across done", 1), Pair("stuck unfinished", 1)));
  EXPECT_NE(tables.ops()[0].call, 0);
  EXPECT_EQ(tables.ops()[0].device->name, "GPU");
  EXPECT_EQ(tables.ops()[0].process->pid, 4711);
  EXPECT_EQ(tables.calls().back().start, testing::At(5us));
  EXPECT_EQ(tables.summary.lost, 6);

  const testing::Tables all = testing::Read(whole);
  EXPECT_EQ(std::tuple(all.ops().size(), all.calls().size(), all.summary.lost),
            std::tuple(3, 4, 6));
}

TEST(Format, DoublesNothingWhenTheStartOfASegmentIsDamaged) {
  Bytes trace =
      TraceBuilder(/*segment_bytes=*/1).Launch("a", 0us).EndChunk().Kernel("a", 1us, 2us).bytes();
  trace[sizeof(FileHeader) + trace.size() - WithoutFirstSegment(trace).size()] ^= 1;
  const testing::Tables tables = testing::Read(trace);
  EXPECT_GT(tables.catalog.runs[0].damaged_bytes, 0);
  ASSERT_EQ(tables.calls().size(), 1);
  EXPECT_EQ(tables.ops().at(0).call, tables.calls()[0].id);
}

// Its first second, of a run of 200 in many segments. The first process has a note at 50 s.
model::Catalog ReadStartOfRunWhoseProcessEndsAt(int end_second) {
  const File file = testing::FileWith({});
  collector::FileSink sink(file, 0);
  collector::TraceWriter writer(sink, {}, 1);
  writer.Add(event::RunStart{.time = testing::At(0s)});
  for (int second = 0; second <= 200; ++second) {
    const Time now = testing::At(std::chrono::seconds(second));
    writer.Select(second <= end_second ? 1 : 2);
    writer.Add(event::Mark{.time = now});
    if (second == 50) {
      writer.Add(event::Name{.id = event::NameId{1}, .text = "late"});
      writer.Add(event::Note{.text = event::NameId{1}});
    }
    if (second == end_second) {
      writer.Add(event::ProcessEnd{.time = now, .ending = event::Ending::kExit, .code = 3});
      writer.Forget(1);
    }
    writer.FinishChunk();
    writer.Drain();
    if (second < 200) writer.StartSegmentIfDue();
  }
  analysis::Summarizer summarizer;
  return files::ReadTraces({&file.path(), 1}, summarizer, {.to = 1s});
}

TEST(Format, GivesAReaderOfItsStartTheLaterNotesAndEndings) {
  for (const int end_second : {100, 200}) {
    const model::Catalog catalog = ReadStartOfRunWhoseProcessEndsAt(end_second);
    ASSERT_EQ(catalog.notes.size(), 1);
    EXPECT_EQ(catalog.notes[0].text, "late");
    ASSERT_EQ(catalog.processes.size(), 1);
    EXPECT_EQ(catalog.processes[0].ending.value_or(model::Ending()).code, 3);
    EXPECT_EQ(catalog.runs[0].damaged_bytes, 0);
  }
}

TEST(Format, CarriesOpenZonesAndLiveAllocationsIntoTheNextSegment) {
  const event::Site site{.id = event::SiteId{1}, .line = 9};
  TraceBuilder builder(/*segment_bytes=*/1);
  builder.Add(site).Add(event::Pool{.id = event::PoolId{1}, .level = event::Level::kPool});
  builder.Add(event::ZoneBegin{testing::At(1us), event::ZoneId{1}, site.id});
  builder.Add(event::GpuZoneBegin{.id = event::ZoneId{2}, .site = site.id});
  builder.Add(event::Alloc{.id = event::AllocationId{1}, .bytes = 64, .pool = event::PoolId{1}})
      .EndChunk();
  builder.Add(event::ZoneEnd{testing::At(5us)}).Add(event::Free{.id = event::AllocationId{1}});
  const Bytes whole = builder.bytes();

  for (const Bytes& trace : {whole, WithoutFirstSegment(whole)}) {
    const testing::Tables tables = testing::Read(trace);
    ASSERT_EQ(tables.zones().size(), 2);
    EXPECT_EQ(tables.summary.host_zones.at(0).total, 4us);
    EXPECT_EQ(tables.zones()[1].site.line, 9);
    ASSERT_EQ(tables.rows<model::Allocation>().size(), 1);
    EXPECT_EQ(tables.rows<model::Allocation>()[0].pool->level, event::Level::kPool);
    EXPECT_TRUE(tables.rows<model::Allocation>()[0].freed);
  }
}

}  // namespace
}  // namespace gpurec::format
