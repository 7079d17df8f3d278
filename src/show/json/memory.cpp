#include "show/json/memory.h"

#include "analysis/summary/health.h"
#include "show/json/origin.h"

namespace gpurec::report {
namespace {

Json PoolJson(const analysis::PoolUse& use) {
  return WithPool(*use.pool, {{"allocations", use.allocations},
                              {"peak_bytes", use.peak_bytes},
                              {"peak_ns", ToNs(use.peak_time)},
                              {"end_bytes", use.end_bytes},
                              {"unfreed_bytes", use.unfreed_bytes},
                              {"reserved_bytes", OrNull(use.reserved_bytes)},
                              {"bound", ToString(use.bound)},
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
          {"unaccounted_bytes", use.unaccounted_bytes()},
          {"samples", use.samples},
          {"too_few_samples", use.too_few_samples}};
}

Json FailureJson(const model::AllocFailure& failure) {
  return WithPool(*failure.pool, {{"time_ns", ToNs(failure.time)},
                                  {"bytes", failure.bytes != 0 ? Json(failure.bytes) : Json()},
                                  {"origin", OriginJson(failure.origin)}});
}

}  // namespace

Json MemoryJson(const analysis::MemoryReport& report) {
  const auto pool_json = [&](const analysis::PoolUse& use) {
    return WithCached(PoolJson(use), *use.pool, report.cached);
  };
  const auto growth_json = [&](const analysis::Growth& growth) {
    return WithCached(GrowthJson(growth), *growth.owner.pool, report.cached);
  };
  return {{"start_ns", ToNs(report.start)},
          {"pools", ArrayOf(report.pools, pool_json)},
          {"growth", ArrayOf(report.growth, growth_json)},
          {"scratch", ArrayOf(report.scratch, ScratchJson)},
          {"devices", ArrayOf(report.devices, DeviceJson)},
          {"failure_count", report.failure_count},
          {"failures", ArrayOf(report.failures, FailureJson)},
          {"notes", analysis::GatherNotes(report.catalog)}};
}

}  // namespace gpurec::report
