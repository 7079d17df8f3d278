#pragma once

#include <map>
#include <string>
#include <string_view>

#include "analysis/live/vitals.h"

namespace gpurec::report {

// What has become of the events that `--save-when` asks for.
struct SaveCounts {
  std::map<event::TriggerKind, uint64_t> events;
  uint64_t saves = 0;

  // The events that no save tells of.
  uint64_t crowded = 0;  // A worse one has their place in a save.
  uint64_t milder = 0;   // Than several of their sort.
  uint64_t no_room = 0;
  uint64_t failed = 0;

  uint64_t skipped() const { return crowded + milder + no_room + failed; }
};

// How the watcher of a run is doing.
struct WatchState {
  bool is_live = true;
  bool hangs = false;
  uint32_t budget_ppm = 0;
  Time wall_time;  // Since 1970.
  Duration lag{};
  Duration cpu_time{};
  uint64_t gaps = 0;
  SaveCounts saves;
};

constexpr const char* kPrometheusType = "text/plain; version=0.0.4; charset=utf-8";

// In Prometheus's text format. docs/prometheus.md lists the metrics.
std::string PrometheusText(const analysis::Vitals& vitals, const WatchState& state);

}  // namespace gpurec::report
