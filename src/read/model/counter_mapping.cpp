#include "read/model/counter_mapping.h"

#include <fmt/format.h>
#include <md5.h>
#include <zlib.h>

#include <array>
#include <filesystem>
#include <optional>

#include "base/text.h"
#include "trace/format/column.h"

namespace gpurec::model {
namespace {

using format::ColumnReader;
using Files = std::vector<std::string>;

// As stored, which is one less than LLVM calls them. Clang has written these since its version 13.
constexpr uint32_t kOldestMapping = 5;
constexpr uint32_t kNewestMapping = 6;

constexpr size_t kMaxPathBytes = 4096;

ByteView View(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

std::string_view Text(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// LLVM refers to a text by the first half of its MD5.
uint64_t HashOf(std::string_view text) {
  std::array<uint64_t, 2> digest{};
  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, View(text).data(), text.size());
  MD5Final(reinterpret_cast<uint8_t*>(digest.data()), &context);
  return digest[0];
}

ByteView Take(ColumnReader& in, uint64_t size) {
  const ByteView rest = in.rest();
  if (size > rest.size()) throw Error("a length runs past its end");
  in = ColumnReader(rest.subspan(size));
  return rest.first(size);
}

// Records start at multiples of eight bytes.
void Align(ColumnReader& in, std::string_view section) {
  const size_t read = section.size() - in.rest().size();
  Take(in, std::min((8 - (read % 8)) % 8, in.rest().size()));
}

uint32_t Get32(ColumnReader& in, uint32_t limit = UINT32_MAX) {
  return static_cast<uint32_t>(in.GetAtMost(limit));
}

// Each item takes a byte at least.
size_t GetCount(ColumnReader& in) { return in.GetAtMost(in.rest().size()); }

// Two sizes, of which the second is 0 unless zlib was used, and then the bytes.
std::string Unpack(ColumnReader& in) {
  uLongf size = in.GetAtMost(event::CounterSection::kMaxBytes);
  const uint64_t packed_size = in.Get();
  if (packed_size == 0) return std::string(Text(Take(in, size)));
  const ByteView packed = Take(in, packed_size);
  constexpr uint64_t kBestRatio = 1032;
  if (size > packed_size * kBestRatio) throw Error("a size is absurd");
  std::string bytes(size, '\0');
  if (uncompress(reinterpret_cast<Bytef*>(bytes.data()), &size, packed.data(), packed.size()) !=
          Z_OK ||
      size != bytes.size()) {
    throw Error("zlib cannot unpack it");
  }
  return bytes;
}

// The first is the folder that the others are relative to.
Files DecodeFiles(ByteView encoded) {
  ColumnReader header(encoded);
  const uint64_t count = header.Get();
  const std::string bytes = Unpack(header);
  ColumnReader in(View(bytes));
  Files files;
  while (files.size() < count) {
    std::filesystem::path path = Text(Take(in, in.GetAtMost(kMaxPathBytes)));
    if (!files.empty()) path = (files.front() / path).lexically_normal();
    files.push_back(ValidUtf8(path.string()));
  }
  return files;
}

std::map<uint64_t, Files> DecodeUnits(std::string_view section) {
  std::map<uint64_t, Files> units;
  for (ColumnReader in(View(section)); !in.rest().empty(); Align(in, section)) {
    in.GetRaw<uint32_t>();
    const auto size = in.GetRaw<uint32_t>();
    in.GetRaw<uint32_t>();
    if (const auto version = in.GetRaw<uint32_t>();
        version < kOldestMapping || version > kNewestMapping) {
      throw Error(fmt::format("it is of version {}, and this gpurec reads {} and {}",
                              uint64_t{version} + 1, kOldestMapping + 1, kNewestMapping + 1));
    }
    const ByteView encoded = Take(in, size);
    units[HashOf(Text(encoded))] = DecodeFiles(encoded);
  }
  return units;
}

// Ownership: borrows the bytes and `mapping`, which it fills.
class RegionReader {
 public:
  RegionReader(ByteView bytes, Mapping& mapping) : in_(bytes), mapping_(mapping) {}

  void Read(const Files& unit) {
    for (size_t left = GetCount(in_); left > 0; --left) {
      const uint64_t index = in_.Get();
      if (index >= unit.size()) throw Error("a function is in a file that is not listed");
      mapping_.files.push_back(unit[index]);
    }
    mapping_.operands.resize(GetCount(in_));
    for (auto& operands : mapping_.operands) operands = {ToTerm(Get32(in_)), ToTerm(Get32(in_))};

    expansions_.resize(mapping_.files.size());
    for (uint32_t file = 0; file < mapping_.files.size(); ++file) {
      uint32_t line = 0;
      for (size_t left = GetCount(in_); left > 0; --left) ReadRegion(file, line);
    }
    ResolveMacros();
  }

 private:
  // The text of each use of a macro is a file of its own.
  struct Expansion {
    std::optional<size_t> use;
    std::optional<size_t> first;
  };

  Term ToTerm(uint32_t encoded) const {
    const Term term{.kind = static_cast<Term::Kind>(encoded & 3), .index = encoded >> 2};
    if (term.kind > Term::Kind::kCounter && term.index >= mapping_.operands.size()) {
      throw Error("a count refers to an expression that is not there");
    }
    return term;
  }

  // False for a region that says nothing about counts.
  bool ReadKind(Region& region) {
    enum Stored : uint8_t { kCode = 0, kSkipped = 2, kBranch = 4, kDecision = 5, kCondition = 6 };
    const uint32_t head = Get32(in_);
    const uint32_t rest = head >> 3;
    if ((head & 3) != 0) {
      region.count = ToTerm(head);
    } else if ((head & 4) != 0) {
      if (rest >= expansions_.size()) throw Error("a macro's text is not there");
      region.kind = Region::Kind::kMacro;
      expansions_[rest].use = mapping_.regions.size();
    } else if (rest == kSkipped) {
      region.kind = Region::Kind::kSkipped;
    } else if (rest == kBranch || rest == kCondition) {
      region.kind = Region::Kind::kBranch;
      region.count = ToTerm(Get32(in_));
      region.otherwise = ToTerm(Get32(in_));
      for (int left = rest == kCondition ? 3 : 0; left > 0; --left) in_.Get();
    } else if (rest == kDecision) {
      in_.Get();
      in_.Get();
      return false;
    } else if (rest != kCode) {
      throw Error(fmt::format("a region is of the unknown kind {}", rest));
    }
    return true;
  }

  void ReadRegion(uint32_t file, uint32_t& line) {
    constexpr uint32_t kGapBit = 1U << 31;
    Region region{.file = file};
    const bool wanted = ReadKind(region);
    line += Get32(in_, Position::kMaxLine - line);
    region.start = {line, Get32(in_)};
    region.end = {line + Get32(in_, Position::kMaxLine - line), Get32(in_)};
    if ((region.end.column & kGapBit) != 0) region.kind = Region::Kind::kGap;
    region.end.column &= ~kGapBit;
    if (region.start.column == 0 && region.end.column == 0) {
      region.start.column = 1;
      region.end.column = UINT32_MAX;
    }
    if (!wanted) return;
    if (!expansions_[file].first) expansions_[file].first = mapping_.regions.size();
    mapping_.regions.push_back(region);
  }

  void ResolveMacros() {
    constexpr int kMaxDepth = 256;
    std::vector<Region>& regions = mapping_.regions;
    // A use has the count of its text, which may begin with another use.
    for (int depth = 0; depth < std::min<int>(kMaxDepth, static_cast<int>(expansions_.size()));
         ++depth) {
      for (const auto& [use, first] : expansions_) {
        if (use && first) regions[*use].count = regions[*first].count;
      }
    }
    for (Region& region : regions) {
      for (int depth = 0; depth < kMaxDepth && region.kind == Region::Kind::kBranch; ++depth) {
        const std::optional<size_t> use = expansions_[region.file].use;
        if (!use) break;
        region.file = regions[*use].file;
        region.start = regions[*use].start;
        region.end = regions[*use].end;
      }
    }
  }

  ColumnReader in_;
  Mapping& mapping_;
  std::vector<Expansion> expansions_;  // By file.
};

}  // namespace

std::map<uint64_t, std::string> DecodeNames(const CounterSet& set) {
  std::map<uint64_t, std::string> names;
  for (ColumnReader in(View(set.names)); !in.rest().empty();) {
    if (in.rest().front() == 0) {  // The linker's padding.
      in.Get();
      continue;
    }
    for (const std::string& name : Split(Unpack(in), '\1')) names[HashOf(name)] = name;
  }
  return names;
}

std::vector<Mapping> DecodeMappings(const CounterSet& set) {
  const std::map<uint64_t, Files> units = DecodeUnits(set.files);
  std::vector<Mapping> mappings;
  for (ColumnReader in(View(set.regions)); !in.rest().empty(); Align(in, set.regions)) {
    Mapping mapping{.name_hash = in.GetRaw<uint64_t>()};
    const auto size = in.GetRaw<uint32_t>();
    mapping.hash = in.GetRaw<uint64_t>();
    const auto unit = units.find(in.GetRaw<uint64_t>());
    if (unit == units.end()) throw Error("a function belongs to no translation unit");
    RegionReader(Take(in, size), mapping).Read(unit->second);
    if (!mapping.regions.empty()) mappings.push_back(std::move(mapping));
  }
  return mappings;
}

}  // namespace gpurec::model
