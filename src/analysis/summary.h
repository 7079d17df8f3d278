#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/occupancy.h"
#include "model/catalog.h"

namespace gpurec::analysis {

struct Totals {
  const model::Name* name = nullptr;
  uint64_t count = 0;
  Duration total{};
  Duration longest{};
  uint64_t bytes = 0;
};

// One rank's use of one device.
struct DeviceSummary {
  const model::Device* device = nullptr;
  std::optional<uint32_t> rank;
  uint64_t kernels = 0;
  Duration kernel_time{};
  BusyTimes times;
};

// Work that has no times, and why.
struct Untimed {
  const model::Name* name = nullptr;
  model::OpKind kind{};
  model::OpState state{};
  uint64_t count = 0;
};

struct LossTotal {
  event::LossKind kind{};
  uint64_t count = 0;
};

// Points into the Catalog that it was made from. Totals are by time, the largest first, and count
// only timed work.
struct Summary {
  bool complete = false;
  uint64_t lost = 0;
  std::vector<LossTotal> losses;
  std::vector<DeviceSummary> devices;
  std::vector<Totals> kernels;
  std::vector<Totals> transfers;  // Copies and fills.
  std::vector<Totals> calls;
  std::vector<Totals> host_zones;
  std::vector<Totals> gpu_zones;
  std::vector<Untimed> untimed;
  std::vector<std::string> notes;
  std::string why_empty;  // Set when there is no GPU work, and nothing from the SDK.
};

// Sums up the rows that pass, in memory that does not grow with their number.
class Summarizer final : public model::Consumer {
 public:
  void OnRows(model::Batch batch) override;
  void OnSettled(Time time) override;

  Summary Finish(const model::Catalog& catalog);

 private:
  struct Lane {
    DeviceSummary summary;
    Occupancy occupancy;
    const model::Process* process = nullptr;
    bool shared = false;  // By several processes, whose chunks may lag one another.
  };

  struct KernelTotals : Totals {
    WorkClass work_class{};
  };

  void Add(const model::GpuOp& op);
  void Add(const model::Call& call);
  void Add(const model::Zone& zone);
  void Add(const model::DeviceSample& /*sample*/) {}
  void Add(const model::Gap& /*gap*/) {}
  void Add(const model::Allocation& /*allocation*/) {}
  void Add(const auto& /*other*/) { has_sdk_rows_ = true; }
  Lane& LaneOf(const model::GpuOp& op);
  void AddKernel(const model::GpuOp& op, Lane& lane);

  using LaneKey = std::tuple<std::optional<uint32_t>, model::Id>;
  using UntimedKey = std::tuple<model::OpState, model::OpKind, size_t>;

  std::map<LaneKey, Lane> lanes_;
  Lane* last_lane_ = nullptr;
  std::vector<KernelTotals> kernels_;  // These by name.
  std::vector<Totals> transfers_;
  std::vector<Totals> calls_;
  std::vector<Totals> host_zones_;
  std::vector<Totals> gpu_zones_;
  bool has_sdk_rows_ = false;
  std::map<UntimedKey, Untimed> untimed_;
};

}  // namespace gpurec::analysis
