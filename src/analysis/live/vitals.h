#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "trace/event/events.h"

// How a run is doing, for a dashboard. Totals are since its start and never fall. Nothing here
// points into a catalog, all of it is bounded, and its texts are printable.
namespace gpurec::analysis {

// One rank's use of one GPU. Each part is blank where it is not known, or not meant.
struct RankAndGpu {
  std::optional<uint32_t> rank;
  std::optional<uint32_t> device;
  std::string uuid;

  auto operator<=>(const RankAndGpu&) const = default;
};

struct StepTimes {
  // In µs.
  static constexpr auto kBounds = std::to_array<int64_t>(
      {100,       200,       300,       500,       700,        1'000,      1'500,      2'000,
       3'000,     5'000,     7'000,     10'000,    15'000,     20'000,     30'000,     50'000,
       70'000,    100'000,   150'000,   200'000,   300'000,    500'000,    700'000,    1'000'000,
       1'500'000, 2'000'000, 3'000'000, 5'000'000, 10'000'000, 30'000'000, 100'000'000});

  std::array<uint64_t, kBounds.size() + 1> counts{};  // By the first bound that they are within.
  Duration total{};
};

struct Workload {
  uint64_t kernels = 0;
  uint64_t transfers = 0;
  StepTimes steps;
  Duration busy{};
  Duration untimed{};
  std::map<std::string_view, Duration> idle;  // By cause.
  Duration comm{};
  Duration exposed_comm{};
  Duration waiting{};  // In collectives, for the other ranks of this run.
};

struct Condition {
  event::DeviceSample sample;
  std::map<event::Ailment, uint64_t> events;
  uint64_t errors = 0;  // Those of them that a program is not known to cause.
};

struct KernelTime {
  Duration total{};
  double recent = 0;  // Nanoseconds, of which the older count for less.
};

struct PoolBytes {
  RankAndGpu whose;
  std::string name;
  std::string_view level;
  uint64_t bytes = 0;
};

struct Vitals {
  static constexpr size_t kMostGpus = 256;
  static constexpr size_t kMostKernels = 20;
  static constexpr size_t kMostPools = 64;

  std::map<RankAndGpu, Workload> workloads;
  std::map<RankAndGpu, Condition> conditions;  // With no rank.
  std::map<std::string, KernelTime> all_kernels;
  std::vector<std::pair<std::string, Duration>> kernels;  // Those that have lately taken longest.
  std::vector<PoolBytes> pools;                           // The largest.
  std::map<std::pair<std::string_view, std::string_view>, uint64_t> lost;  // By what, and why.
  std::map<std::optional<uint32_t>, Duration> costs;                       // By rank.
};

}  // namespace gpurec::analysis
