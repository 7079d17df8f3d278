#pragma once

#include <array>
#include <optional>
#include <string_view>

// What hardware metrics are summed up as.
namespace gpurec::analysis {

// Those before kDram are shares from 0 to 1, and the rest are bytes a second, both ways together.
enum Measure : uint8_t { kSm, kWarps, kIssue, kTensor, kDram, kPcie, kNvlink, kClock };
constexpr size_t kMeasures = kClock;  // The clock only serves to work the others out.

constexpr std::array<std::string_view, kMeasures> kMeasureNames{
    "sm_active",        "warps_active",     "issue_active",      "tensor_active",
    "dram_bytes_per_s", "pcie_bytes_per_s", "nvlink_bytes_per_s"};

struct Measured {
  double value = 0;
  double error = 0;  // Either way, at about 95%.
};

// Nothing where the samples cannot tell.
using Measurements = std::array<std::optional<Measured>, kMeasures>;

// The means over a device's time.
using MeanMeasures = std::array<std::optional<double>, kMeasures>;

}  // namespace gpurec::analysis
