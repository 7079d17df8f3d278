#pragma once

#include <functional>

#include "base/file.h"
#include "record/counters/runtime.h"

// Reads how LLVM lays counters out on a device, trusting none of it. Failures throw Error.
namespace gpurec::counters {

struct Range {
  Address start = 0;
  Address stop = 0;

  uint64_t size() const { return stop - start; }
};

// A table is the bounds of names, counters and data, then the address of the version word. LLVM 23
// puts the bounds of full-warp counters before that address. Our plugin's table is the longer one,
// followed by the bounds of the two coverage sections.
struct Layout {
  Range names;
  Range counters;
  Range data;
  Range full;
  Range files;
  Range regions;
  uint64_t version = 0;
  bool disjoint = false;  // `counters` leaves out what `full` has, so that one atomic does both.
};

struct Function {
  static constexpr uint32_t kNoFull = UINT32_MAX;

  uint64_t name_hash = 0;
  uint64_t hash = 0;
  uint32_t first = 0;
  uint32_t first_full = kNoFull;
  uint32_t count = 0;
};

using Fetch = std::function<Bytes(Range)>;

Layout ReadLayout(const Table& table, const Fetch& fetch);

// No two of them share a counter.
std::vector<Function> ReadFunctions(const Layout& layout, const Fetch& fetch);

}  // namespace gpurec::counters
