#include "base/quantity.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/number.h"

namespace gpurec {
namespace {

constexpr auto kBinaryUnits =
    std::to_array<Unit>({{"", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}});

// Three significant digits of the largest unit that fits.
std::string InUnits(double value, std::span<const Unit> units) {
  size_t pick = 0;
  while (pick + 1 < units.size() && value >= units[pick + 1].size * 0.9995) ++pick;
  const double scaled = value / units[pick].size;
  const int decimals = pick == 0 ? 0 : int{scaled < 99.95} + int{scaled < 9.995};
  return fmt::format("{:.{}f} {}", scaled, decimals, units[pick].name);
}

std::optional<uint64_t> ParseIn(std::span<const Unit> units, std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = ParseNumber<double>(text.substr(0, digits));
  const std::string_view suffix =
      text.substr(std::min(text.find_first_not_of(' ', digits), text.size()));
  const auto unit = std::ranges::find(units, suffix, &Unit::name);
  if (!number || unit == units.end() || *number * unit->size >= 0x1p62) return std::nullopt;
  return static_cast<uint64_t>(std::llround(*number * unit->size));
}

}  // namespace

std::string FormatCount(uint64_t count) { return fmt::to_string(fmt::group_digits(count)); }

std::string Counted(uint64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", noun);
  if (plural.empty()) return fmt::format("{} {}s", FormatCount(count), noun);
  return fmt::format("{} {}", FormatCount(count), plural);
}

std::string FormatDuration(Duration duration) {
  return InUnits(static_cast<double>(duration.count()), kTimeUnits);
}

std::string FormatBytes(uint64_t bytes) {
  return InUnits(static_cast<double>(bytes), kDecimalUnits);
}

std::string FormatShare(Duration part, Duration whole) {
  return FormatPercent(whole > Duration::zero() ? std::chrono::duration<double>(part) / whole : 0);
}

std::string FormatUtc(Time since_1970) {
  const time_t seconds = ToNs(since_1970) / 1'000'000'000;
  return fmt::format("{:%F %T} UTC", fmt::gmtime(seconds));
}

std::string FormatFlops(double flops) {
  constexpr auto kUnits = std::to_array<Unit>({{"FLOP", 1},
                                               {"kFLOP", 1e3},
                                               {"MFLOP", 1e6},
                                               {"GFLOP", 1e9},
                                               {"TFLOP", 1e12},
                                               {"PFLOP", 1e15}});
  return InUnits(flops, kUnits);
}

std::string FormatPercent(double share) {
  if (share <= 0) return "0%";
  const double percent = 100 * share;
  if (percent < 0.05) return "<0.1%";
  return fmt::format("{:.{}f}%", percent, int{percent < 9.95});
}

std::optional<uint64_t> ParseBytes(std::string_view text) {
  const std::optional<uint64_t> decimal = ParseIn(kDecimalUnits, text);
  return decimal ? decimal : ParseIn(kBinaryUnits, text);
}

std::optional<Duration> ParseDuration(std::string_view text) {
  constexpr auto kUnits = std::to_array<Unit>({{"ns", 1},
                                               {"us", 1e3},
                                               {"µs", 1e3},
                                               {"ms", 1e6},
                                               {"s", 1e9},
                                               {"m", 60e9},
                                               {"min", 60e9},
                                               {"h", 3600e9},
                                               {"d", 86400e9}});
  const std::optional<uint64_t> ns = ParseIn(kUnits, text);
  return ns ? std::optional(Duration(*ns)) : std::nullopt;
}

}  // namespace gpurec
