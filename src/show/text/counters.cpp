#include "show/text/counters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "analysis/order.h"
#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"
#include "show/text/table.h"

namespace gpurec::report {
namespace {

using analysis::Counting;
using analysis::Profile;
using analysis::Spot;
using Lines = std::vector<std::string>;

constexpr size_t kMaxSourceBytes = 64 * kMiB;

// Empty if it cannot be read, or is too large to be source. A trace may name any path, and opening
// a pipe would never return.
Lines ReadSource(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return {};
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (size > kMaxSourceBytes) return {};
  Lines lines(1);
  for (const char byte : ReadSmallFile(path, size).value_or("")) {
    if (byte == '\n') {
      lines.emplace_back();
    } else if (byte == '\t') {
      lines.back().append(8 - (lines.back().size() % 8), ' ');
    } else if (byte != '\r') {
      lines.back() += byte;
    }
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

// Rounded down, so that 100% means all.
std::string WholePercent(std::optional<double> share) {
  return share ? fmt::format("{}%", static_cast<int>(std::floor((*share * 100) + 1e-9))) : "";
}

// What a warp waits for, by the vendor's name for it. Empty for the rarer ones.
std::string_view Meaning(std::string_view reason) {
  constexpr auto kMeanings = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"long_scoreboard", "a load from global or local memory; load earlier, or more at once"},
      {"short_scoreboard", "shared memory or a special function; look for bank conflicts"},
      {"barrier", "the other warps of its block; even out their work"},
      {"membar", "a memory fence"},
      {"math_pipe_throttle", "a busy arithmetic unit; it is at that unit's limit"},
      {"lg_throttle", "room for more loads and stores; make fewer and wider ones"},
      {"mio_throttle", "room for more uses of shared memory; make fewer and wider ones"},
      {"wait", "the result of the instruction before"},
      {"no_instructions", "instructions to be fetched"},
      {"branch_resolving", "the target of a branch"},
      {"drain", "its stores to end, as it exits"},
      {"not_selected", "its turn, since other warps could run too"},
      {"selected", "nothing, since it ran"},
  });
  const auto* found = std::ranges::find(kMeanings, reason, &decltype(kMeanings)::value_type::first);
  return found != kMeanings.end() ? found->second : "";
}

// The two columns that a line begins with.
std::vector<TextTable::Column> FigureColumns(const Profile& profile) {
  if (profile.counting == Counting::kStalls) return {{"samples"}, {"mostly", kLeft}};
  if (profile.counting == Counting::kRuntime) return {{"threads"}, {""}};
  return {{"threads"}, {profile.counting == Counting::kInstructions ? "lanes" : "full warps"}};
}

uint64_t SamplesIn(const analysis::StallReasons& stalls) {
  uint64_t all = 0;
  for (const auto& [reason, samples] : stalls) Accumulate(all, samples);
  return all;
}

std::string ShareOf(uint64_t part, uint64_t whole) {
  return FormatPercent(static_cast<double>(part) /
                       static_cast<double>(std::max<uint64_t>(whole, 1)));
}

Lines StallCells(const Profile& profile, const analysis::StallReasons& stalls) {
  const uint64_t all = SamplesIn(stalls);
  return {ShareOf(all, profile.samples),
          fmt::format("{} {}", stalls.front().first, ShareOf(stalls.front().second, all))};
}

// For a CountedLine or a Spot.
Lines FigureCells(const Profile& profile, const auto& line) {
  if (!line.stalls.empty()) return StallCells(profile, line.stalls);
  return {FormatCount(line.count), WholePercent(line.lane_use)};
}

Lines With(Lines cells, const Lines& more) {
  cells.insert(cells.end(), more.begin(), more.end());
  return cells;
}

std::string Heading(const Profile& profile) {
  std::string how = profile.counting == Counting::kInstructions ? "counted in machine code"
                                                                : "counted by the compiler";
  if (profile.counting == Counting::kRuntime)
    how = "counted by the program, at lines of its choice";
  if (profile.counting == Counting::kStalls) how = Counted(profile.samples, "sample") + " of warps";
  if (profile.sampling != analysis::Sampling::kNone) how += ", perhaps in only one block in eight";
  return fmt::format("{}: {} on {} in {}, {}\n", Printable(profile.architecture),
                     Counted(profile.functions.size(), "function"),
                     Counted(profile.devices, "device"),
                     Counted(profile.processes, "process", "processes"), how);
}

class Report {
 public:
  Report(const Profile& profile, const CountersStyle& style) : profile_(profile), style_(style) {}

  std::string Render() {
    if (profile_.counting == Counting::kStalls) return Heading(profile_) + Stalls() + NoLines();
    if (profile_.files.empty()) return Heading(profile_) + Functions() + NoLines();
    std::string text = Heading(profile_) + Files();
    text += Spots("Hottest lines", profile_.hottest, true);
    text += Spots("Most divergent lines", profile_.divergent, true);
    return text + Spots("Never ran", profile_.never_ran, false);
  }

 private:
  // Adds rows up to the limit, and says how many are left.
  template <class Row, class Cells>
  std::string Section(const char* title, TextTable table, const std::vector<const Row*>& rows,
                      Cells cells) const {
    if (rows.empty()) return "";
    const size_t shown = std::min(rows.size(), style_.rows);
    for (const Row* row : std::span(rows).first(shown)) table.AddRow(cells(*row));
    std::string text = fmt::format("\n{}\n{}", title, table.Render());
    if (shown < rows.size()) {
      text += fmt::format("  and {} more; see --top\n", FormatCount(rows.size() - shown));
    }
    return text;
  }

  std::string Functions() const {
    const auto busiest = [](const analysis::CountedFunction* function) {
      if (function->counters.empty()) return function->calls.value_or(0);
      return std::ranges::max(function->counters);
    };
    std::vector<const analysis::CountedFunction*> rows;
    rows.reserve(profile_.functions.size());
    for (const auto& function : profile_.functions) rows.push_back(&function);
    std::ranges::sort(rows, [&](const auto* a, const auto* b) {
      return std::pair(busiest(b), a) < std::pair(busiest(a), b);
    });
    return Section("Hottest functions", TextTable({{"threads"}, {"function", kLeft}}), rows,
                   [&](const analysis::CountedFunction& function) -> Lines {
                     return {FormatCount(busiest(&function)),
                             model::ShortName(function.name, style_.width / 2)};
                   });
  }

  std::string Stalls() {
    std::vector<const analysis::CountedFunction*> functions;
    std::map<std::string, uint64_t> by_reason;
    for (const auto& function : profile_.functions) {
      functions.push_back(&function);
      for (const auto& [reason, samples] : function.stalls) Accumulate(by_reason[reason], samples);
    }
    analysis::SortLargestFirst(functions, [](const auto* one) { return SamplesIn(one->stalls); });
    std::vector<const std::pair<const std::string, uint64_t>*> reasons;
    for (const auto& reason : by_reason) {
      if (reason.second >= profile_.samples / 100) reasons.push_back(&reason);
    }
    analysis::SortLargestFirst(reasons, [](const auto* one) { return one->second; });
    std::vector<TextTable::Column> columns = FigureColumns(profile_);
    columns.push_back({"function", kLeft});

    std::string text = Spots("Lines where warps wait", profile_.hottest, true);
    text += Section("Functions", TextTable(columns), functions, [&](const auto& function) {
      return With(StallCells(profile_, function.stalls),
                  {model::ShortName(function.name, style_.width / 2)});
    });
    text += Section("Reasons", TextTable({{"samples"}, {"reason", kLeft}, {"it waits for", kLeft}}),
                    reasons, [&](const auto& reason) -> Lines {
                      return {ShareOf(reason.second, profile_.samples), reason.first,
                              std::string(Meaning(reason.first))};
                    });
    return text;
  }

  std::string NoLines() const {
    return profile_.files.empty() ? "\nNo lines: " + WhyNoLines(profile_) + ".\n" : "";
  }

  std::string Files() const {
    std::vector<const analysis::CountedFile*> rows;
    for (const auto& file : profile_.files) {
      if (style_.Shows(file.path)) rows.push_back(&file);
    }
    return Section("Coverage", TextTable({{"lines"}, {"ran"}, {"file", kLeft}}), rows,
                   [&](const analysis::CountedFile& file) -> Lines {
                     const auto all = static_cast<double>(file.lines.size());
                     return {FormatCount(file.lines.size()),
                             WholePercent(static_cast<double>(file.LinesRun()) / all),
                             style_.Moved(file.path)};
                   });
  }

  std::string Spots(const char* title, const std::vector<Spot>& spots, bool ran) {
    std::vector<const Spot*> rows;
    for (const Spot& spot : spots) {
      if (style_.Shows(spot.file)) rows.push_back(&spot);
    }
    auto columns = ran ? FigureColumns(profile_) : std::vector<TextTable::Column>();
    columns.insert(columns.end(), {{"place", kLeft}, {"source", kLeft}});
    return Section(title, TextTable(columns), rows, [&](const Spot& spot) -> Lines {
      std::string place = fmt::format("{}:{}", BaseName(spot.file), spot.line);
      if (ran) return With(FigureCells(profile_, spot), {place, Quote(spot)});
      if (spot.last_line > spot.line) place += fmt::format("-{}", spot.last_line);
      return {place, Quote(spot)};
    });
  }

  // Its first line, or else its function's name.
  std::string Quote(const Spot& spot) {
    const auto [at, fresh] = sources_.try_emplace(spot.file);
    if (fresh) at->second = ReadSource(style_.Moved(spot.file));
    if (spot.line - size_t{1} >= at->second.size()) {
      return "in " + model::ShortName(spot.function, style_.width / 2);
    }
    const std::string& line = at->second[spot.line - 1];
    const size_t indent = std::min(line.find_first_not_of(' '), line.size());
    return Ellipsize(Printable(line.substr(indent)), style_.width / 2);
  }

  const Profile& profile_;
  const CountersStyle& style_;
  std::map<std::string, Lines> sources_;
};

std::string Annotate(const Profile& profile, const analysis::CountedFile& file,
                     const std::string& path) {
  const Lines source = ReadSource(path);
  std::vector<TextTable::Column> columns = FigureColumns(profile);
  columns.insert(columns.end(), {{"line"}, {"", kLeft}});
  TextTable table(columns);
  size_t next = 1;
  const auto copy_until = [&](size_t end) {
    for (; next < end && next <= source.size(); ++next) {
      table.AddRow({"", "", std::to_string(next), source[next - 1]});
    }
  };
  for (const analysis::CountedLine& line : file.lines) {
    copy_until(line.line);
    table.AddRow(With(FigureCells(profile, line),
                      {std::to_string(line.line),
                       line.line - size_t{1} < source.size() ? source[line.line - 1] : ""}));
    next = line.line + size_t{1};
  }
  copy_until(SIZE_MAX);

  const char* warning = "";
  if (source.size() < file.lines.back().line) {
    warning = source.empty() ? " cannot be read; say where it is with --source-map"
                             : " has changed since it was compiled";
  }
  return fmt::format("\n{}{}\n{}", Printable(path), warning, table.Render());
}

}  // namespace

std::string WhyNoLines(const Profile& profile) {
  if (profile.counting >= Counting::kInstructions) {
    return "the kernels have no line information; build them with -lineinfo";
  }
  return "the code has no coverage mapping; build it with -fprofile-instr-generate "
         "-fcoverage-mapping";
}

std::string CountersText(const Profile& profile, const CountersStyle& style) {
  return Report(profile, style).Render();
}

std::string AnnotatedSource(const Profile& profile, const CountersStyle& style) {
  if (profile.files.empty()) return CountersText(profile, style);
  std::string text = Heading(profile);
  for (const analysis::CountedFile& file : profile.files) {
    if (style.Shows(file.path)) text += Annotate(profile, file, style.Moved(file.path));
  }
  return text;
}

}  // namespace gpurec::report
