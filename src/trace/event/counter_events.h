#pragma once

#include <cstdint>
#include <string_view>

#include "base/units.h"
#include "trace/event/fields.h"
#include "trace/event/values.h"

// How often device code ran. events.h has the rules for these.
namespace gpurec::event {

// Unique within one process.
enum class CounterSetId : uint32_t { kNone = 0 };

// What LLVM keeps in __llvm_prf_names, __llvm_covmap and __llvm_covfun.
enum class Section : uint32_t { kUnknown = 0, kNames = 1, kFiles = 2, kRegions = 3 };

// A piece of one of a set's sections, as the compiler wrote it. The pieces come in order.
struct CounterSection {
  static constexpr size_t kMaxBytes = 256 * kMiB;
  static constexpr size_t kMaxPieceBytes = 4000;  // Two fill a ring's block.

  CounterSetId set{};
  Section section{};
  std::string_view bytes;

  using E = CounterSection;
  static constexpr uint8_t kType = 50;
  using Stored = Fields<&E::set, &E::section, &E::bytes>;
};

// A function that has `count` of a set's counters, from `first`.
struct CounterFunction {
  uint64_t name_hash = 0;
  uint64_t hash = 0;  // Of its control flow.
  CounterSetId set{};
  uint32_t first = 0;
  uint32_t count = 0;

  using E = CounterFunction;
  static constexpr uint8_t kType = 51;
  using Stored = Fields<&E::set, &E::name_hash, &E::hash, &E::first, &E::count>;
};

// The counters of one load of a code object on one device. It follows the set's sections and
// functions, which mean nothing without it.
struct CounterSet {
  static constexpr size_t kMaxCounters = size_t{1} << 24;

  uint64_t version = 0;        // LLVM's raw version word, with its variant bits.
  uint64_t section_bytes = 0;  // Of all three.
  CounterSetId id{};
  DeviceId device{};
  NameId architecture{};
  uint32_t functions = 0;
  uint32_t has_full = 0;  // Whether full warps are counted apart.

  using E = CounterSet;
  static constexpr uint8_t kType = 52;
  using Stored = Fields<&E::id, &E::device, &E::architecture, &E::version, &E::section_bytes,
                        &E::functions, &E::has_full>;
};

// What one counter gained since the drain before.
struct CounterGain {
  Time time;
  uint64_t count = 0;  // Threads that passed,
  uint64_t full = 0;   // and those of them that did so with their whole warp.
  CounterSetId set{};
  uint32_t index = 0;

  using E = CounterGain;
  static constexpr uint8_t kType = 53;
  using Stored = Fields<&E::time, &E::set, &E::index, &E::count, &E::full>;
};

// What one machine instruction gained since the drain before. It belongs to no set.
struct InstructionGain {
  // The offset of a line that a runtime has counted itself, and which has no warps.
  static constexpr uint32_t kWholeLine = UINT32_MAX;

  Time time;
  uint64_t code = 0;  // Tells builds of one function apart.
  uint64_t warps = 0;
  uint64_t threads = 0;  // Without those that were predicated off.
  DeviceId device{};
  NameId architecture{};
  NameId function{};
  uint32_t offset = 0;
  NameId file{};
  uint32_t line = 0;

  using E = InstructionGain;
  static constexpr uint8_t kType = 54;
  using Stored = Fields<&E::time, &E::device, &E::architecture, &E::code, &E::function, &E::offset,
                        &E::file, &E::line, &E::warps, &E::threads>;
};

// How often warps were seen at one line since the drain before, waiting for one reason.
struct StallGain {
  Time time;
  uint64_t samples = 0;
  DeviceId device{};
  NameId architecture{};
  NameId function{};
  NameId file{};
  uint32_t line = 0;
  NameId reason{};  // In the vendor's words.

  using E = StallGain;
  static constexpr uint8_t kType = 61;
  using Stored = Fields<&E::time, &E::device, &E::architecture, &E::function, &E::file, &E::line,
                        &E::reason, &E::samples>;
};

}  // namespace gpurec::event
