#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"

// Amounts as people read and type them.
namespace gpurec {

// The pages of web/ are given these too.
struct Unit {
  std::string_view name;
  double size;
};

constexpr auto kTimeUnits = std::to_array<Unit>(
    {{"ns", 1}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 60e9}, {"h", 3600e9}});
constexpr auto kDecimalUnits =
    std::to_array<Unit>({{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}});

std::string FormatCount(uint64_t count);  // 8,120

// "1 kernel", "8,120 kernels". `plural` is needed only where adding an s is wrong.
std::string Counted(uint64_t count, std::string_view noun, std::string_view plural = {});

std::string FormatDuration(Duration duration);           // 3.40 s
std::string FormatBytes(uint64_t bytes);                 // 71.0 kB
std::string FormatShare(Duration part, Duration whole);  // 58%
std::string FormatPercent(double share);                 // The same.
std::string FormatUtc(Time since_1970);                  // 2027-01-02 14:03:07 UTC
std::string FormatFlops(double flops);                   // 1.50 TFLOP

// Reads "4096", "200MB" or "1.5 GiB".
std::optional<uint64_t> ParseBytes(std::string_view text);

// Reads "250ms", "1.5 s", "10m", "2h" or "7d".
std::optional<Duration> ParseDuration(std::string_view text);

}  // namespace gpurec
