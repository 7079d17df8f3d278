#pragma once

#include <map>
#include <string>
#include <vector>

#include "read/model/counter_rows.h"

// Decodes the sections that clang writes, trusting none of their bytes. Failures throw Error.
namespace gpurec::model {

// A count, in terms of a function's counters.
struct Term {
  enum class Kind : uint8_t { kZero, kCounter, kDifference, kSum };

  Kind kind = Kind::kZero;
  uint32_t index = 0;  // Of a counter, or else of a pair of operands.
};

struct Position {
  static constexpr uint32_t kMaxLine = 1 << 22;

  uint32_t line = 0;
  uint32_t column = 0;

  auto operator<=>(const Position&) const = default;
};

struct Region {
  // Of two that cover the same text, the earlier kind is the one that counts.
  enum class Kind : uint8_t { kCode, kMacro, kSkipped, kGap, kBranch };

  Kind kind = Kind::kCode;
  uint32_t file = 0;  // Among the function's files.
  Position start;
  Position end;
  Term count;
  Term otherwise;  // Of a branch.
};

// Where a function's counters are in the source. A branch inside a macro is where the macro is
// used.
struct Mapping {
  uint64_t name_hash = 0;
  uint64_t hash = 0;  // 0 also for a function that was never emitted.
  std::vector<std::string> files;
  std::vector<std::pair<Term, Term>> operands;
  std::vector<Region> regions;  // The first is the whole function.
};

// The names that profiles know the set's functions by, under their hashes.
std::map<uint64_t, std::string> DecodeNames(const CounterSet& set);

std::vector<Mapping> DecodeMappings(const CounterSet& set);

}  // namespace gpurec::model
