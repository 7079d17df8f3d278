#include "analysis/health.h"
#include "base/quantity.h"
#include "cli/input.h"
#include "cli/memory_json.h"
#include "cli/memory_output.h"
#include "cli/origin_json.h"

namespace gpurec::cli {
namespace {

using analysis::Moment;

Json PoolJson(const analysis::PoolUse& use) {
  return WithPool(*use.pool, {{"allocations", use.allocations},
                              {"peak_bytes", use.peak_bytes},
                              {"peak_ns", ToNs(use.peak_time)},
                              {"end_bytes", use.end_bytes},
                              {"unfreed_bytes", use.unfreed_bytes},
                              {"reserved_bytes", OrNull(use.reserved_bytes)},
                              {"bound", WordFor(use.bound)},
                              {"owners", ArrayOf(use.owners, OwnerJson)}});
}

Json GrowthJson(const analysis::Growth& growth) {
  Json json = WithPool(*growth.owner.pool, OwnerJson(growth.owner));
  json.update({{"grown_bytes", growth.grown_bytes},
               {"steps", growth.steps != 0 ? Json(growth.steps) : Json()},
               {"over_ns", growth.time.count()}});
  return json;
}

Json ScratchJson(const analysis::ScratchUse& use) {
  return {{"device", OrdinalJson(use.device)},
          {"kernel", NameJson(use.kernel)},
          {"origin", PlaceJson(use.place)},
          {"largest_bytes", use.largest_bytes},
          {"allocs", use.allocs},
          {"use_once", use.use_once},
          {"launches", use.launches},
          {"on_every_launch", use.on_every_launch()},
          {"stall_ns", use.stall.count()}};
}

Json DeviceJson(const analysis::DeviceUse& use) {
  return {{"host", OrNull(use.device->host)},
          {"device", use.device->ordinal},
          {"time_ns", ToNs(use.time)},
          {"used_bytes", use.used_bytes},
          {"backing_bytes", use.backing_bytes},
          {"scratch_bytes", use.scratch_bytes},
          {"unaccounted_bytes", use.unaccounted_bytes()}};
}

Json FailureJson(const model::AllocFailure& failure) {
  return WithPool(*failure.pool, {{"time_ns", ToNs(failure.time)},
                                  {"bytes", failure.bytes != 0 ? Json(failure.bytes) : Json()},
                                  {"origin", OriginJson(failure.origin)}});
}

Moment ParseMoment(const std::string& text) {
  if (text == "peak") return {};
  if (text == "end") return {.kind = Moment::Kind::kEnd};
  const std::optional<Duration> time = ParseDuration(text);
  if (!time) throw UsageError("--at is peak, end, or a time since the start such as 1.5s");
  return {.kind = Moment::Kind::kTime, .since_start = *time};
}

class Memory final : public Verb {
 public:
  void Declare(Flags flags) override {
    input_.Declare(flags);
    flags.Json(json_);
    flags.Option("--at", "WHEN", at_,
                 "Owners at each pool's peak (the default), at the end, or at a time");
    flags.Count("--top", top_, "Rows in each table of the text (default 10; 0 for all)");
  }

  int Run() override {
    const analysis::MemoryReport report =
        analysis::AnalyseMemory([this](model::Consumer& consumer) { return input_.Read(consumer); },
                                ParseMoment(at_), input_.SummaryOptions());
    if (json_) {
      PrintJson(MemoryJson(report));
    } else {
      Print(MemoryText(report, {.rows = top_ > 0 ? top_ : SIZE_MAX, .width = TerminalWidth()}));
    }
    return 0;
  }

 private:
  Input input_;
  bool json_ = false;
  std::string at_ = "peak";
  size_t top_ = 10;
};

const Listing listing("memory", "Peaks, owners, leaks and scratch", Instance<Memory>);

}  // namespace

Json MemoryJson(const analysis::MemoryReport& report) {
  return {{"start_ns", ToNs(report.start)},
          {"pools", ArrayOf(report.pools, PoolJson)},
          {"growth", ArrayOf(report.growth, GrowthJson)},
          {"scratch", ArrayOf(report.scratch, ScratchJson)},
          {"devices", ArrayOf(report.devices, DeviceJson)},
          {"failure_count", report.failure_count},
          {"failures", ArrayOf(report.failures, FailureJson)},
          {"notes", analysis::GatherNotes(report.catalog)}};
}

}  // namespace gpurec::cli
