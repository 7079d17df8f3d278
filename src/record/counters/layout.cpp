#include "record/counters/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace gpurec::counters {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr size_t kShortTable = 7 * kWord;
constexpr size_t kLongTable = 9 * kWord;
constexpr size_t kPluginTable = 13 * kWord;

constexpr uint64_t kVersionMask = 0xffffffff;

// Instrumentation by the front end or of the IR, with or without its entry blocks and loop entries.
// The other variants change what a counter is, or leave the records out.
constexpr uint64_t kKnownVariants = (1ULL << 55) | (1ULL << 56) | (1ULL << 58);

// Where a raw data record has its fields. Both versions start with the name's hash, the function's
// hash and the offset from the record to its counters.
struct RecordShape {
  size_t bytes;
  size_t count_at;
  size_t full_at;  // 0 if it has none.
};

RecordShape ShapeOf(uint64_t version_word) {
  const uint64_t version = version_word & kVersionMask;
  if (version != 10 && version != 11) {
    throw Error(fmt::format(
        "its raw profile version is {}, and this gpurec reads 10 and 11; build it with LLVM 22 or "
        "23, or upgrade gpurec",
        version));
  }
  if (const uint64_t unknown = version_word & ~kVersionMask & ~kKnownVariants; unknown != 0) {
    throw Error(fmt::format(
        "its profile variant {:#x} has no plain counters; build it with -fprofile-instr-generate",
        unknown));
  }
  if (version == 10) return {.bytes = 64, .count_at = 48, .full_at = 0};
  return {.bytes = 72, .count_at = 56, .full_at = 24};
}

template <class Number>
Number At(ByteView bytes, size_t offset) {
  Number number = 0;
  std::memcpy(&number, &bytes[offset], sizeof(number));
  return number;
}

[[noreturn]] void ThrowDamaged(const std::string& what) {
  throw Error(what + "; rebuild it with one version of LLVM, and check for stray writes");
}

void CheckBounds(const char* section, Range range, size_t unit, size_t limit) {
  if (range.stop < range.start || range.size() > limit || range.size() % unit != 0 ||
      (range.start == 0 && range.stop != 0)) {
    ThrowDamaged(fmt::format("its {} section has absurd bounds, {:#x} to {:#x}", section,
                             range.start, range.stop));
  }
}

// Which counter of a section is at `address`, if it and `count` more are all inside.
uint32_t IndexIn(const char* section, Range range, Address address, uint32_t count) {
  const uint64_t offset = address - range.start;
  if (offset > range.size() || offset % kWord != 0 || count > (range.size() - offset) / kWord) {
    ThrowDamaged(fmt::format("a record puts {} counters at {:#x}, outside its {} section", count,
                             address, section));
  }
  return static_cast<uint32_t>(offset / kWord);
}

}  // namespace

Layout ReadLayout(const Table& table, const Fetch& fetch) {
  if (table.bytes != kShortTable && table.bytes != kLongTable && table.bytes != kPluginTable) {
    throw Error(fmt::format(
        "its table has {} bytes, and this gpurec reads those of {}, {} and {}; upgrade gpurec",
        table.bytes, kShortTable, kLongTable, kPluginTable));
  }
  const Bytes words = fetch({table.address, table.address + table.bytes});
  size_t next = 0;
  const auto address = [&] { return At<Address>(words, kWord * next++); };
  const auto range = [&] { return Range{address(), address()}; };

  Layout layout{.names = range(), .counters = range(), .data = range()};
  if (table.bytes >= kLongTable) layout.full = range();
  const Address version = address();
  if (table.bytes == kPluginTable) {
    layout.files = range();
    layout.regions = range();
    layout.disjoint = true;
  }

  constexpr size_t kMaxBytes = event::CounterSection::kMaxBytes;
  constexpr size_t kMaxCounterBytes = event::CounterSet::kMaxCounters * kWord;
  CheckBounds("names", layout.names, 1, kMaxBytes);
  CheckBounds("counters", layout.counters, kWord, kMaxCounterBytes);
  CheckBounds("uniform counters", layout.full, kWord, kMaxCounterBytes);
  CheckBounds("coverage files", layout.files, 1, kMaxBytes);
  CheckBounds("coverage regions", layout.regions, 1, kMaxBytes);
  if (version == 0) ThrowDamaged("its table has no version");
  layout.version = At<uint64_t>(fetch({version, version + kWord}), 0);
  CheckBounds("data", layout.data, ShapeOf(layout.version).bytes, kMaxBytes);
  return layout;
}

std::vector<Function> ReadFunctions(const Layout& layout, const Fetch& fetch) {
  const RecordShape shape = ShapeOf(layout.version);
  const Bytes data = fetch(layout.data);
  std::vector<Function> functions;
  for (size_t at = 0; at < data.size(); at += shape.bytes) {
    const ByteView record = ByteView(data).subspan(at, shape.bytes);
    const Address address = layout.data.start + at;
    Function function{.name_hash = At<uint64_t>(record, 0),
                      .hash = At<uint64_t>(record, kWord),
                      .count = At<uint32_t>(record, shape.count_at)};
    if (function.count == 0) continue;
    function.first = IndexIn("counters", layout.counters, address + At<uint64_t>(record, 2 * kWord),
                             function.count);
    const uint64_t to_full = shape.full_at != 0 ? At<uint64_t>(record, shape.full_at) : 0;
    if (to_full != 0 && layout.full.size() != 0) {
      function.first_full =
          IndexIn("uniform counters", layout.full, address + to_full, function.count);
    }
    functions.push_back(function);
  }

  // Each object that defines a weak function leaves a record for the one copy of its counters.
  std::ranges::sort(functions, {}, &Function::first);
  const auto repeats = std::ranges::unique(functions, {}, &Function::first);
  functions.erase(repeats.begin(), repeats.end());
  const auto overlap = [](const Function& a, const Function& b) {
    return a.first + a.count > b.first;
  };
  if (std::ranges::adjacent_find(functions, overlap) != functions.end()) {
    ThrowDamaged("the counters of two of its functions overlap");
  }
  return functions;
}

}  // namespace gpurec::counters
