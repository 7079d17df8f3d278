#pragma once

#include <array>
#include <string_view>

#include "base/units.h"
#include "trace/event/fields.h"
#include "trace/event/values.h"

// What a GPU's own counters say. events.h has the rules for these.
namespace gpurec::event {

// The means over a stretch of time, for a whole device, whoever uses it. kMetrics has their units.
struct MetricSample {
  Time start;
  Time end;
  DeviceId device{};
  Maybe clock{};
  Maybe sm{};
  Maybe warps{};
  Maybe issue{};
  Maybe tensor{};
  Maybe dram{};  // Only from a source that cannot tell the next two.
  Maybe dram_read{};
  Maybe dram_write{};
  Maybe pcie_in{};
  Maybe pcie_out{};
  Maybe nvlink_in{};
  Maybe nvlink_out{};

  using E = MetricSample;
  static constexpr uint8_t kType = 60;
  using Stored = Fields<&E::start, &E::end, &E::device, &E::clock, &E::sm, &E::warps, &E::issue,
                        &E::tensor, &E::dram, &E::dram_read, &E::dram_write, &E::pcie_in,
                        &E::pcie_out, &E::nvlink_in, &E::nvlink_out>;
};

struct Metric {
  std::string_view name;
  Maybe MetricSample::* field;
  double unit;  // What 1 in the field stands for.
};

constexpr auto kMetrics = std::to_array<Metric>({
    {"sm_clock_hz", &MetricSample::clock, 1e5},
    {"sm_active_percent", &MetricSample::sm, 0.01},
    {"warps_active_percent", &MetricSample::warps, 0.01},
    {"issue_active_percent", &MetricSample::issue, 0.01},
    {"tensor_active_percent", &MetricSample::tensor, 0.01},
    {"dram_active_percent", &MetricSample::dram, 0.01},
    {"dram_read_bytes_per_s", &MetricSample::dram_read, 1e8},
    {"dram_write_bytes_per_s", &MetricSample::dram_write, 1e8},
    {"pcie_in_bytes_per_s", &MetricSample::pcie_in, 1e6},
    {"pcie_out_bytes_per_s", &MetricSample::pcie_out, 1e6},
    {"nvlink_in_bytes_per_s", &MetricSample::nvlink_in, 1e6},
    {"nvlink_out_bytes_per_s", &MetricSample::nvlink_out, 1e6},
});

}  // namespace gpurec::event
