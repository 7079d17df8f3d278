#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/counters/sampling.h"
#include "read/model/answer_rows.h"
#include "read/model/catalog.h"

// How often each line of device code ran.
namespace gpurec::analysis {

enum class Counting : uint8_t {
  kSource,        // By the compiler's front end, which ties counters to lines.
  kIr,            // By its optimiser, which does not.
  kInstructions,  // By the vendor, in machine code.
  kRuntime,       // By the program's own kernels, a line at a time.
  kStalls,        // Not counts, but samples of where warps wait.
};

std::string_view ToString(Counting counting);

// How often warps were seen waiting for each of the vendor's reasons, the most first.
using StallReasons = std::vector<std::pair<std::string, uint64_t>>;

struct CountedFunction {
  std::string symbol;  // What profiles know it by.
  std::string name;
  uint64_t hash = 0;
  std::vector<uint64_t> counters;  // Empty unless the compiler counted it.
  std::optional<uint64_t> calls;
  std::string file;
  uint32_t line = 0;
  StallReasons stalls;
};

struct CountedBranch {
  uint32_t column = 0;
  std::optional<uint64_t> taken;  // Nothing for a way that the compiler has ruled out.
  std::optional<uint64_t> not_taken;
};

struct CountedLine {
  uint32_t line = 0;
  uint64_t count = 0;  // Threads, or for kStalls samples.

  // From 0 to 1. For kSource, the share of `count` that ran in whole warps. For kInstructions, the
  // share of lanes that were active.
  std::optional<double> lane_use;
  std::optional<uint64_t> warp_instructions;
  std::vector<CountedBranch> branches;
  StallReasons stalls;
};

struct CountedFile {
  size_t LinesRun() const;

  std::string path;
  std::vector<CountedLine> lines;  // In order. Those with no code are left out.
};

// A stretch of code that stands out. It may begin within its line, as the body of an `if` does.
struct Spot {
  std::string file;
  std::string function;
  uint32_t line = 0;
  uint32_t last_line = 0;
  uint64_t count = 0;
  std::optional<double> lane_use;
  uint64_t weight = 0;  // What its list is sorted by.
  StallReasons stalls;
};

// All the counts of one architecture, from every device and process.
// Ownership: points into the catalog.
struct Profile {
  std::string architecture;
  Counting counting{};
  Sampling sampling{};       // With kCertain, the counts serve only to guide a compiler.
  bool entry_first = false;  // These two say where kIr has put its counters.
  bool loop_entries = false;
  size_t devices = 0;
  size_t processes = 0;
  uint64_t samples = 0;
  std::vector<const model::CounterSet*> sets;
  std::vector<CountedFunction> functions;
  std::vector<CountedFile> files;
  std::vector<Spot> hottest;    // By threads, or else by instructions or samples.
  std::vector<Spot> divergent;  // By threads in partial warps, or else by idle lanes.
  std::vector<Spot> never_ran;  // In the order of the source.
};

struct Profiles {
  std::vector<Profile> profiles;
  std::vector<std::string> notes;  // About sets that could not be read, or are samples.
};

// Code with less lane use than this is divergent. It is LLVM's limit too.
constexpr double kUniformLaneUse = 0.9;

// `check` has had the trace's rows.
Profiles MergeCounters(const model::Catalog& catalog, const SamplingCheck& check);

// The table device_counters. It points into the profile.
std::vector<model::CounterRow> RowsOf(const Profile& profile);

}  // namespace gpurec::analysis
