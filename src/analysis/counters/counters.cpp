#include "analysis/counters/counters.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/counters/lines.h"
#include "analysis/order.h"
#include "base/error.h"

namespace gpurec::analysis {
namespace {

// Bits of LLVM's version word.
constexpr uint64_t kLoopEntries = 1ULL << 55;
constexpr uint64_t kIrLevel = 1ULL << 56;
constexpr uint64_t kEntryFirst = 1ULL << 58;

constexpr uint64_t kWarpLanes = 32;

template <class Row>
void CountOwners(const std::vector<const Row*>& rows, Profile& profile) {
  std::set<const model::Device*> devices;
  std::set<const model::Process*> processes;
  for (const Row* row : rows) {
    devices.insert(row->device);
    processes.insert(row->process);
  }
  profile.devices = devices.size();
  profile.processes = processes.size();
}

// Adds up the sets of one architecture.
class SetMerger {
 public:
  // Throws Error, having added nothing.
  void Add(const model::CounterSet& set) {
    const std::map<uint64_t, std::string> names = model::DecodeNames(set);
    const auto entry_of = [&](uint64_t name_hash, uint64_t hash) -> Entry& {
      return entries_[{names.at(name_hash), hash}];
    };
    for (const event::CounterFunction& function : set.functions) {
      if (!names.contains(function.name_hash)) throw Error("a function has no name");
    }
    // Each device and process has its own copy of the same mappings.
    if (!decoded_.contains(set.regions)) {
      for (model::Mapping& mapping : model::DecodeMappings(set)) {
        if (!names.contains(mapping.name_hash)) continue;
        Entry& entry = entry_of(mapping.name_hash, mapping.hash);
        if (!entry.mapping) entry.mapping = std::move(mapping);
      }
      decoded_.insert(set.regions);
    }
    for (const event::CounterFunction& function : set.functions) {
      Entry& entry = entry_of(function.name_hash, function.hash);
      entry.has_full &= set.has_full;
      entry.tallies.resize(std::max<size_t>(entry.tallies.size(), function.count));
      for (auto at = set.tallies.lower_bound(function.first);
           at != set.tallies.end() && at->first - function.first < function.count; ++at) {
        model::Tally& total = entry.tallies[at->first - function.first];
        Accumulate(total.count, at->second.count);
        Accumulate(total.full, at->second.full);
      }
    }
  }

  // Throws Error.
  void Finish(Profile& profile) const {
    std::set<std::string_view> emitted;
    for (const auto& [key, entry] : entries_) {
      if (!entry.tallies.empty()) emitted.insert(key.first);
    }
    LineCounter lines;
    profile.functions.reserve(entries_.size());  // `lines` points to their names.
    for (const auto& [key, entry] : entries_) {
      // One translation unit may leave out an inline function that another uses.
      if (entry.tallies.empty() && emitted.contains(key.first)) continue;
      CountedFunction& function = profile.functions.emplace_back(CountedFunction{
          .symbol = key.first, .name = NameOfSymbol(key.first), .hash = key.second});
      for (const model::Tally& tally : entry.tallies) function.counters.push_back(tally.count);
      if (entry.mapping) {
        const model::Region& whole = entry.mapping->regions.front();
        function.calls = lines.Add(*entry.mapping, entry.tallies, entry.has_full, function.name);
        function.file = entry.mapping->files[whole.file];
        function.line = whole.start.line;
      } else if (profile.counting == Counting::kSource || profile.entry_first) {
        function.calls = function.counters.front();
      }
    }
    lines.Finish(profile);
  }

 private:
  struct Entry {
    std::vector<model::Tally> tallies;
    bool has_full = true;
    std::optional<model::Mapping> mapping;
  };

  std::map<std::pair<std::string, uint64_t>, Entry> entries_;
  std::set<std::string_view> decoded_;
};

Profile MergeSets(const std::vector<const model::CounterSet*>& sets, const SamplingCheck& check,
                  std::set<std::string>& notes) {
  const model::CounterSet& first = *sets.front();
  Profile profile{.architecture = first.architecture,
                  .counting = (first.version & kIrLevel) != 0 ? Counting::kIr : Counting::kSource,
                  .entry_first = (first.version & kEntryFirst) != 0,
                  .loop_entries = (first.version & kLoopEntries) != 0};
  const auto reading = [&](auto work) {
    try {
      work();
    } catch (const Error& error) {
      notes.insert(
          fmt::format("some counts for {} are left out, since the compiler's description of them "
                      "cannot be read: {}; rebuild with LLVM 22 or 23",
                      profile.architecture, error.what()));
    }
  };
  SetMerger merger;
  for (const model::CounterSet* set : sets) {
    reading([&] {
      merger.Add(*set);
      profile.sets.push_back(set);
    });
  }
  reading([&] { merger.Finish(profile); });
  CountOwners(profile.sets, profile);
  auto [sampling, note] =
      check.Judge(profile.sets, profile.counting == Counting::kSource || profile.entry_first);
  profile.sampling = sampling;
  if (!note.empty()) notes.insert(std::move(note));
  return profile;
}

std::string TextOf(const model::Name* name) { return name != nullptr ? name->text : ""; }

// What the instructions of one line add up to.
struct LineTotal {
  std::map<std::pair<uint64_t, const model::Name*>, std::map<uint32_t, uint64_t>> threads_by_build;
  uint64_t warps = 0;
  uint64_t threads = 0;

  // In each function, a line ran as often as its busiest instruction.
  uint64_t Count() const {
    uint64_t count = 0;
    for (const auto& [build, by_offset] : threads_by_build) {
      uint64_t most = 0;
      for (const auto& [offset, passed] : by_offset) most = std::max(most, passed);
      Accumulate(count, most);
    }
    return count;
  }
};

void AddLine(const std::string& path, uint32_t line, const LineTotal& total, Profile& profile) {
  const bool has_warps = profile.counting == Counting::kInstructions;
  Spot spot{.file = path,
            .function = TextOf(total.threads_by_build.begin()->first.second),
            .line = line,
            .last_line = line,
            .count = total.Count(),
            .weight = has_warps ? total.warps : total.Count()};
  const uint64_t lanes = std::min(total.warps, UINT64_MAX / kWarpLanes) * kWarpLanes;
  const uint64_t active = std::min(total.threads, lanes);
  if (lanes > 0) spot.lane_use = static_cast<double>(active) / static_cast<double>(lanes);

  if (profile.files.empty() || profile.files.back().path != path) profile.files.push_back({path});
  std::vector<CountedLine>& lines = profile.files.back().lines;
  const bool continues = !lines.empty() && lines.back().count == 0;
  lines.push_back(
      {line, spot.count, spot.lane_use, has_warps ? std::optional(total.warps) : std::nullopt});
  if (spot.count > 0) {
    profile.hottest.push_back(spot);
    spot.weight = lanes - active;
    if (spot.lane_use.value_or(1) < kUniformLaneUse) profile.divergent.push_back(spot);
  } else if (continues && has_warps && profile.never_ran.back().function == spot.function) {
    profile.never_ran.back().last_line = line;
  } else {
    profile.never_ran.push_back(spot);
  }
}

Counting CountingOf(const model::Instruction& one) {
  const bool whole = one.offset == event::InstructionGain::kWholeLine;
  return whole ? Counting::kRuntime : Counting::kInstructions;
}

Counting CountingOf(const model::Stall& /*one*/) { return Counting::kStalls; }

Profile MergeInstructions(const std::vector<const model::Instruction*>& instructions) {
  Profile profile{.architecture = TextOf(instructions.front()->architecture),
                  .counting = CountingOf(*instructions.front())};
  CountOwners(instructions, profile);
  std::map<std::pair<std::string_view, uint32_t>, LineTotal> totals;
  std::map<std::string, CountedFunction> functions;
  for (const model::Instruction* one : instructions) {
    CountedFunction& function = functions[TextOf(one->function)];
    function.symbol = function.name = TextOf(one->function);
    if (one->offset == 0) {
      if (!function.calls) function.calls = 0;
      Accumulate(*function.calls, one->threads);
      function.file = TextOf(one->file);
      function.line = one->line;
    }
    if (one->file == nullptr || one->line == 0) continue;
    if (profile.counting == Counting::kRuntime) function.file = one->file->text;
    LineTotal& total = totals[{one->file->text, one->line}];
    Accumulate(total.threads_by_build[{one->code, one->function}][one->offset], one->threads);
    Accumulate(total.warps, one->warps);
    Accumulate(total.threads, one->threads);
  }
  for (auto& [name, function] : functions) profile.functions.push_back(std::move(function));
  for (const auto& [place, total] : totals) {
    AddLine(std::string(place.first), place.second, total, profile);
  }
  return profile;
}

// The samples of one line or function.
struct StallTotal {
  void Add(const model::Stall& one) {
    Accumulate(by_reason[TextOf(one.reason)], one.samples);
    Accumulate(samples, one.samples);
    function = one.function;
    if (one.file != nullptr) file = one.file;
  }

  StallReasons Reasons() const {
    StallReasons reasons(by_reason.begin(), by_reason.end());
    SortLargestFirst(reasons, &StallReasons::value_type::second);
    return reasons;
  }

  std::map<std::string, uint64_t> by_reason;
  uint64_t samples = 0;
  const model::Name* function = nullptr;
  const model::Name* file = nullptr;
};

Profile MergeStalls(const std::vector<const model::Stall*>& stalls) {
  Profile profile{.architecture = TextOf(stalls.front()->architecture),
                  .counting = Counting::kStalls};
  CountOwners(stalls, profile);
  std::map<std::pair<std::string, uint32_t>, StallTotal> lines;
  std::map<std::string, StallTotal> functions;
  for (const model::Stall* one : stalls) {
    Accumulate(profile.samples, one->samples);
    functions[TextOf(one->function)].Add(*one);
    if (one->file != nullptr && one->line != 0) lines[{one->file->text, one->line}].Add(*one);
  }
  for (const auto& [name, total] : functions)
    profile.functions.push_back(
        {.symbol = name, .name = name, .file = TextOf(total.file), .stalls = total.Reasons()});
  for (const auto& [place, total] : lines) {
    const auto& [path, line] = place;
    if (profile.files.empty() || profile.files.back().path != path) profile.files.push_back({path});
    profile.files.back().lines.push_back(
        {.line = line, .count = total.samples, .stalls = total.Reasons()});
    profile.hottest.push_back({.file = path,
                               .function = TextOf(total.function),
                               .line = line,
                               .last_line = line,
                               .count = total.samples,
                               .weight = total.samples,
                               .stalls = total.Reasons()});
  }
  return profile;
}

template <class Row>
void MergeEachArchitecture(const std::deque<Row>& rows,
                           Profile (*merge)(const std::vector<const Row*>&),
                           std::vector<Profile>& profiles) {
  std::map<std::pair<std::string, Counting>, std::vector<const Row*>> alike;
  for (const Row& row : rows) alike[{TextOf(row.architecture), CountingOf(row)}].push_back(&row);
  for (const auto& [key, its] : alike) profiles.push_back(merge(its));
}

void AddRows(model::CounterRow row, const StallReasons& stalls,
             std::vector<model::CounterRow>& rows) {
  if (stalls.empty()) rows.push_back(row);
  row.threads.reset();
  for (const auto& [reason, samples] : stalls) {
    row.stall = reason;
    row.samples = samples;
    rows.push_back(row);
  }
}

}  // namespace

std::string_view ToString(Counting counting) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"source", "ir", "sass", "runtime", "stalls"});
  return kNames[static_cast<size_t>(counting)];
}

std::vector<model::CounterRow> RowsOf(const Profile& profile) {
  std::vector<model::CounterRow> rows;
  const std::string_view counting = ToString(profile.counting);
  for (const CountedFunction& function : profile.functions) {
    if (!function.file.empty()) continue;
    AddRows({.architecture = profile.architecture,
             .counting = counting,
             .function = function.name,
             .threads = function.calls},
            function.stalls, rows);
  }
  for (const CountedFile& file : profile.files) {
    for (const CountedLine& line : file.lines) {
      AddRows({.architecture = profile.architecture,
               .counting = counting,
               .file = file.path,
               .line = line.line,
               .threads = line.count,
               .lane_use = line.lane_use,
               .warp_instructions = line.warp_instructions},
              line.stalls, rows);
    }
  }
  for (model::CounterRow& row : rows) {
    row.sampling = ToString(profile.sampling);
    if (profile.sampling != Sampling::kCertain) continue;
    row.threads.reset();
    row.lane_use.reset();
  }
  return rows;
}

size_t CountedFile::LinesRun() const {
  return static_cast<size_t>(
      std::ranges::count_if(lines, [](const CountedLine& line) { return line.count > 0; }));
}

Profiles MergeCounters(const model::Catalog& catalog, const SamplingCheck& check) {
  std::map<std::pair<std::string, uint64_t>, std::vector<const model::CounterSet*>> sets;
  for (const model::CounterSet& set : catalog.counter_sets) {
    const uint64_t variant = set.version & (kLoopEntries | kIrLevel | kEntryFirst);
    sets[{set.architecture, variant}].push_back(&set);
  }
  std::vector<Profile> profiles;
  profiles.reserve(sets.size());
  std::set<std::string> notes;
  for (const auto& [key, alike] : sets) profiles.push_back(MergeSets(alike, check, notes));
  MergeEachArchitecture(catalog.instructions, MergeInstructions, profiles);
  MergeEachArchitecture(catalog.stalls, MergeStalls, profiles);
  std::erase_if(profiles, [](const Profile& profile) { return profile.functions.empty(); });
  const auto weightier = [](const Spot& a, const Spot& b) {
    return std::tie(b.weight, a.file, a.line) < std::tie(a.weight, b.file, b.line);
  };
  for (Profile& profile : profiles) {
    std::ranges::sort(profile.hottest, weightier);
    std::ranges::sort(profile.divergent, weightier);
  }
  return {.profiles = std::move(profiles), .notes = {notes.begin(), notes.end()}};
}

}  // namespace gpurec::analysis
