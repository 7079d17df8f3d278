#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"

// Amounts as people read and type them.
namespace gpurec {

std::string FormatCount(uint64_t count);  // 8,120

// "1 kernel", "8,120 kernels". `plural` is needed only where adding an s is wrong.
std::string Counted(uint64_t count, std::string_view noun, std::string_view plural = {});

std::string FormatDuration(Duration duration);           // 3.40 s
std::string FormatBytes(uint64_t bytes);                 // 71.0 kB
std::string FormatShare(Duration part, Duration whole);  // 58%

// Reads "4096", "200MB" or "1.5 GiB".
std::optional<uint64_t> ParseBytes(std::string_view text);

// Reads "250ms", "1.5 s", "10m", "2h" or "7d".
std::optional<Duration> ParseDuration(std::string_view text);

}  // namespace gpurec
