#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/units.h"

namespace gpurec::ring {

// kAuto has Python's frames where there are any, and native ones elsewhere.
enum class Stacks : uint8_t { kNone, kPython, kNative, kAuto };

// What, besides a pause, decides when a process records its GPU work.
enum class CaptureRange : uint8_t { kAlways, kProfilerCalls, kZone };

enum class Counters : uint8_t { kNone, kCompiler, kSass, kStalls };

// For a moment after a trigger, a budget is this many times as large.
constexpr double kRaisedDetail = 5;

// The flags of `gpurec run` that the traced processes and the collector act on.
// Ownership: a plain value, which lives in shared memory and never changes there.
struct Settings {
  Stacks stacks = Stacks::kNone;
  bool pool_level = false;
  bool torch_ops = false;
  CaptureRange capture_range = CaptureRange::kAlways;
  Counters counters = Counters::kNone;
  bool saves = false;                                     // Windows of the trace are copied out,
  bool saves_on_call = false;                             // and the program may ask for one.
  uint32_t budget_ppm = 0;                                // 0 times everything.
  Duration sample_period = std::chrono::milliseconds(2);  // Of stalled threads. 0 for never.
  Duration metric_period{};                               // The same, of hardware metrics.
  uint64_t keep_bytes = 0;                                // 0 for no such limit, as with the next.
  Duration keep_time{};
  std::array<char, 256> capture_zone{};
  std::array<char, 1024> counted_kernels{};  // With commas between. Empty for all.

  bool keeps_a_window() const { return keep_bytes != 0 || keep_time != Duration(); }

  std::string_view CaptureZone() const {
    return {capture_zone.data(), strnlen(capture_zone.data(), capture_zone.size())};
  }

  std::string_view CountedKernels() const {
    return {counted_kernels.data(), strnlen(counted_kernels.data(), counted_kernels.size())};
  }
};

}  // namespace gpurec::ring
