#include "show/text/memory.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/advice.h"
#include "analysis/summary/health.h"
#include "base/quantity.h"
#include "read/model/enum_names.h"
#include "show/text/origin.h"
#include "show/text/summary_page.h"

namespace gpurec::report {
namespace {

using analysis::Bound;
using analysis::MemoryReport;
using analysis::PoolUse;
using Cells = SummaryPage::Cells;

constexpr size_t kPoolsWithOwners = 4;

std::string Figure(uint64_t bytes, Bound bound) {
  return std::to_array({"", "≥", "≤", "≈"})[static_cast<size_t>(bound)] + FormatBytes(bytes);
}

std::string Since(const MemoryReport& report, Time time) {
  return FormatDuration(std::max(time - report.start, Duration()));
}

std::string Title(const MemoryReport& report, const model::Pool& pool) {
  std::string title = PoolText(pool);
  if (pool.device != nullptr && report.catalog.devices.size() > 1)
    title += ", " + DeviceText(pool.device);
  if (report.catalog.processes.size() > 1) title += ", " + ProcessText(*pool.process);
  return title;
}

void AddPools(const MemoryReport& report, size_t in_detail, SummaryPage& page) {
  page.Table({{"peak"}, {"at"}, {"at the end"}, {"never freed"}, {"level", kLeft}, {"pool", kLeft}},
             report.pools, [&](const PoolUse& use) -> Cells {
               return {Figure(use.peak_bytes, use.bound),
                       Since(report, use.peak_time),
                       Figure(use.end_bytes, use.bound),
                       Figure(use.unfreed_bytes, use.bound),
                       std::string(model::ToString(use.pool->level)),
                       page.Fit(Title(report, *use.pool))};
             });
  if (std::ranges::any_of(report.pools,
                          [](const PoolUse& use) { return use.bound != Bound::kExact; })) {
    page.Paragraph(
        "", "≥, ≤ and ≈ mark bounds: allocations or frees are missing, as gpurec summary explains");
  }
  if (std::ranges::any_of(report.pools,
                          [](const PoolUse& use) { return use.reserved_bytes.has_value(); }))
    page.Line(
        "backing memory comes from the driver, and a pool is carved out of it, so do not add the "
        "two");
  size_t shown = 0;
  for (const PoolUse& use : report.pools) {
    if (!use.reserved_bytes || shown++ >= in_detail) continue;
    page.Paragraph("",
                   fmt::format("at its peak, {} used {} of the {} that its process had reserved",
                               Title(report, *use.pool), FormatBytes(use.peak_bytes),
                               FormatBytes(*use.reserved_bytes)));
  }
}

void AddOwners(const MemoryReport& report, size_t pools, SummaryPage& page) {
  using Kind = analysis::Moment::Kind;
  std::string when = report.moment.kind == Kind::kPeak ? "its peak" : "the end";
  if (report.moment.kind == Kind::kTime) when = FormatDuration(report.moment.since_start);
  for (size_t index = 0; index < std::min(report.pools.size(), pools); ++index) {
    const PoolUse& use = report.pools[index];
    const bool cached = report.cached.Has(*use.pool);
    const std::string title = fmt::format("{} of {} at {}", cached ? "first users" : "owners",
                                          page.Fit(Title(report, *use.pool)), when);
    page.Table({{"bytes"}, {"count"}, {title, kLeft}}, use.owners,
               [&](const analysis::Owner& owner) -> Cells {
                 return {Figure(owner.bytes, use.bound), FormatCount(owner.count),
                         page.FitEnd(OwnerText(owner))};
               });
    if (cached && !use.owners.empty()) page.Paragraph("", WhoHolds(*use.pool, report.cached));
  }
  if (report.pools.size() <= pools) return;
  page.Gap();
  page.Line(fmt::format("and the owners of {}; --top 0 shows all",
                        Counted(report.pools.size() - pools, "more pool")));
}

void AddGrowth(const MemoryReport& report, SummaryPage& page) {
  page.Table({{"grows by"}, {"to"}, {"pool", kLeft}, {"what keeps growing", kLeft}}, report.growth,
             [&](const analysis::Growth& growth) -> Cells {
               const double rounds = growth.steps != 0 ? static_cast<double>(growth.steps)
                                                       : std::max(Seconds(growth.time), 1e-3);
               const auto rate = static_cast<uint64_t>(
                   std::min(static_cast<double>(growth.grown_bytes) / rounds, 0x1p63));
               return {FormatBytes(rate) + (growth.steps != 0 ? " a step" : " a second"),
                       FormatBytes(growth.owner.bytes), page.Fit(Title(report, *growth.owner.pool)),
                       report.cached.Has(*growth.owner.pool)
                           ? "(the blocks of a caching allocator)"
                           : page.FitEnd(OwnerText(growth.owner))};
             });
}

void AddScratch(const MemoryReport& report, SummaryPage& page) {
  const auto kernel_of = [&](const analysis::ScratchUse& use) {
    return use.kernel != nullptr ? page.Short(use.kernel) : "(no kernel)";
  };
  page.Table({{"scratch"}, {"times"}, {"stalled"}, {"kernel", kLeft}, {"launched at", kLeft}},
             report.scratch, [&](const analysis::ScratchUse& use) -> Cells {
               return {FormatBytes(use.largest_bytes), FormatCount(use.allocs),
                       FormatDuration(use.stall), kernel_of(use),
                       page.FitEnd(PlaceText(use.place))};
             });
  for (const analysis::ScratchUse& use : report.scratch) {
    if (!use.on_every_launch()) continue;
    page.Paragraph("", fmt::format("{} allocates use-once scratch on every launch, of up to {} "
                                   "bytes, which has cost {}; {}",
                                   kernel_of(use), use.largest_bytes, FormatDuration(use.stall),
                                   analysis::kKeepScratch.For(use.device)));
  }
}

void AddDevices(const MemoryReport& report, SummaryPage& page) {
  page.Table({{"most in use"},
              {"samples"},
              {"at"},
              {"backing"},
              {"scratch"},
              {"unaccounted"},
              {"device", kLeft}},
             report.devices, [&](const analysis::DeviceUse& use) -> Cells {
               return {FormatBytes(use.used_bytes),
                       FormatCount(use.samples),
                       Since(report, use.time),
                       FormatBytes(use.backing_bytes),
                       FormatBytes(use.scratch_bytes),
                       FormatBytes(use.unaccounted_bytes()),
                       page.Fit(fmt::format("{}: {}", use.device->ordinal, use.device->name))};
             });
  if (std::ranges::any_of(report.devices, &analysis::DeviceUse::too_few_samples)) {
    page.Line(
        "the device was sampled too seldom to show its peak: more may have been in use between "
        "samples");
  }
}

void AddFailures(const MemoryReport& report, SummaryPage& page) {
  page.Table({{"failed"}, {"at"}, {"pool", kLeft}, {"asked for at", kLeft}}, report.failures,
             [&](const model::AllocFailure& failure) -> Cells {
               return {failure.bytes != 0 ? FormatBytes(failure.bytes) : "?",
                       Since(report, failure.time), page.Fit(Title(report, *failure.pool)),
                       page.FitEnd(PlaceText(analysis::PlaceOf(failure.origin)))};
             });
  if (report.failure_count == 0) return;
  page.Line(Counted(report.failure_count, "allocation") +
            " failed; gpurec postmortem says who held the memory at the last failure");
}

std::string WhatGrows(const MemoryReport& report) {
  if (report.growth.empty()) return "nothing keeps growing";
  const auto owners = std::ranges::count_if(report.growth, [&](const analysis::Growth& growth) {
    return !report.cached.Has(*growth.owner.pool);
  });
  if (owners == 0) return "what a caching allocator holds keeps growing";
  return Counted(static_cast<uint64_t>(owners), "owner keeps", "owners keep") + " growing";
}

}  // namespace

std::string MemoryText(const MemoryReport& report, TextLimits limits) {
  SummaryPage page(limits);
  if (report.pools.empty()) {
    page.Line(report.catalog.processes.empty() ? analysis::WhyEmpty(report.catalog)
                                               : "no allocations were recorded");
  } else {
    const PoolUse& largest = report.pools.front();
    page.Paragraph("", fmt::format("the largest peak is {}, in the pool {}; {}",
                                   Figure(largest.peak_bytes, largest.bound),
                                   Title(report, *largest.pool), WhatGrows(report)));
  }
  if (std::ranges::any_of(report.catalog.runs,
                          [](const model::Run& run) { return run.kept_from.has_value(); })) {
    page.Line("peaks are those of the window that the trace has kept");
  }
  const size_t in_detail = limits.rows == SIZE_MAX ? SIZE_MAX : kPoolsWithOwners;
  AddPools(report, in_detail, page);
  AddOwners(report, in_detail, page);
  AddGrowth(report, page);
  AddScratch(report, page);
  AddDevices(report, page);
  AddFailures(report, page);
  const std::vector<std::string> notes = analysis::GatherNotes(report.catalog);
  if (!notes.empty()) page.Gap();
  for (const std::string& note : notes) page.Paragraph("note: ", note);
  return page.text();
}

}  // namespace gpurec::report
