#include "show/text/counters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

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

const char* LaneTitle(const Profile& profile) {
  return profile.counting == Counting::kInstructions ? "lanes" : "full warps";
}

std::string Heading(const Profile& profile) {
  return fmt::format(
      "{}: {} on {} in {}, counted {}\n", Printable(profile.architecture),
      Counted(profile.functions.size(), "function"), Counted(profile.devices, "device"),
      Counted(profile.processes, "process", "processes"),
      profile.counting == Counting::kInstructions ? "in machine code" : "by the compiler");
}

class Report {
 public:
  Report(const Profile& profile, const CountersStyle& style) : profile_(profile), style_(style) {}

  std::string Render() {
    if (profile_.files.empty()) {
      return Heading(profile_) + Functions() + "\nNo lines: " + WhyNoLines(profile_) + ".\n";
    }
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
    std::vector<TextTable::Column> columns{{"place", kLeft}, {"source", kLeft}};
    if (ran) columns.insert(columns.begin(), {{"threads"}, {LaneTitle(profile_)}});
    return Section(title, TextTable(columns), rows, [&](const Spot& spot) -> Lines {
      std::string place = fmt::format("{}:{}", BaseName(spot.file), spot.line);
      if (ran) return {FormatCount(spot.count), WholePercent(spot.lane_use), place, Quote(spot)};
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
  TextTable table({{"threads"}, {LaneTitle(profile)}, {"line"}, {"", kLeft}});
  size_t next = 1;
  const auto copy_until = [&](size_t end) {
    for (; next < end && next <= source.size(); ++next) {
      table.AddRow({"", "", std::to_string(next), source[next - 1]});
    }
  };
  for (const analysis::CountedLine& line : file.lines) {
    copy_until(line.line);
    table.AddRow({FormatCount(line.count), WholePercent(line.lane_use), std::to_string(line.line),
                  line.line - size_t{1} < source.size() ? source[line.line - 1] : ""});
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
  if (profile.counting == Counting::kInstructions) {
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
