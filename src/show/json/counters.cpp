#include "show/json/counters.h"

#include <fmt/format.h>

#include "show/json/json.h"

namespace gpurec::report {
namespace {

using analysis::Counting;

Json StallsJson(const analysis::StallReasons& stalls) {
  Json rows = Json::array();
  for (const auto& [reason, samples] : stalls)
    rows.push_back({{"reason", reason}, {"samples", samples}});
  return rows;
}

Json Functions(const analysis::Profile& profile, const CountersStyle& style) {
  Json rows = Json::array();
  for (const analysis::CountedFunction& function : profile.functions) {
    if (!style.Shows(function.file)) continue;
    const bool hashed = profile.counting < Counting::kInstructions;
    rows.push_back({{"name", function.name},
                    {"symbol", hashed ? Json(function.symbol) : Json()},
                    // As text, since not every reader of JSON has 64-bit integers.
                    {"hash", hashed ? Json(fmt::format("{:#x}", function.hash)) : Json()},
                    {"file", OrNull(style.Moved(function.file))},
                    {"line", function.line != 0 ? Json(function.line) : Json()},
                    {"calls", OrNull(function.calls)},
                    {"counters", function.counters},
                    {"stalls", StallsJson(function.stalls)}});
  }
  return rows;
}

Json LinesJson(const analysis::CountedFile& file) {
  Json rows = Json::array();
  for (const analysis::CountedLine& line : file.lines) {
    Json branches = Json::array();
    for (const analysis::CountedBranch& branch : line.branches) {
      branches.push_back({{"column", branch.column},
                          {"taken", OrNull(branch.taken)},
                          {"not_taken", OrNull(branch.not_taken)}});
    }
    rows.push_back({{"line", line.line},
                    {"count", line.count},
                    {"lane_use", OrNull(line.lane_use)},
                    {"warp_instructions", OrNull(line.warp_instructions)},
                    {"branches", std::move(branches)},
                    {"stalls", StallsJson(line.stalls)}});
  }
  return rows;
}

Json Spots(const std::vector<analysis::Spot>& spots, const CountersStyle& style) {
  Json rows = Json::array();
  for (const analysis::Spot& spot : spots) {
    if (!style.Shows(spot.file)) continue;
    rows.push_back({{"file", style.Moved(spot.file)},
                    {"line", spot.line},
                    {"last_line", spot.last_line},
                    {"function", spot.function},
                    {"count", spot.count},
                    {"lane_use", OrNull(spot.lane_use)},
                    {"stalls", StallsJson(spot.stalls)}});
  }
  return rows;
}

}  // namespace

std::string CountersJson(std::span<const analysis::Profile> profiles,
                         std::span<const std::string> notes, const CountersStyle& style) {
  Json rows = Json::array();
  for (const analysis::Profile& profile : profiles) {
    Json files = Json::array();
    for (const analysis::CountedFile& file : profile.files) {
      if (!style.Shows(file.path)) continue;
      files.push_back({{"path", style.Moved(file.path)}, {"lines", LinesJson(file)}});
    }
    rows.push_back({{"architecture", profile.architecture},
                    {"counting", ToString(profile.counting)},
                    {"sampling", ToString(profile.sampling)},
                    {"devices", profile.devices},
                    {"processes", profile.processes},
                    {"functions", Functions(profile, style)},
                    {"files", std::move(files)},
                    {"hottest", Spots(profile.hottest, style)},
                    {"divergent", Spots(profile.divergent, style)},
                    {"never_ran", Spots(profile.never_ran, style)}});
  }
  const std::vector<std::string> texts(notes.begin(), notes.end());
  return Dump({{"profiles", std::move(rows)}, {"notes", texts}}, 2) + "\n";
}

}  // namespace gpurec::report
