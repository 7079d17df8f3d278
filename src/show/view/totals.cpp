#include "show/view/totals.h"

#include <algorithm>
#include <map>

#include "analysis/timeline/busy.h"
#include "base/external_sort.h"

namespace gpurec::view {
namespace {

struct BusyStretch {
  Time start;
  Time end;

  Time order() const { return start; }
};

// Zones do where nothing else shows the work of their device.
bool KeepsBusy(const model::Track& track, const Index& index) {
  using enum model::TrackKind;
  if (track.kind != kGpuZones) return track.kind == kWork && track.device != nullptr;
  return std::ranges::none_of(index.tracks(), [&](const model::Track& other) {
    return (other.kind == kWork || other.kind == kUntimed) && other.process == track.process &&
           (track.device == nullptr || other.device == track.device);
  });
}

Duration BusyTime(const Index& index, std::span<const uint32_t> streams, Window window) {
  ExternalSort<BusyStretch> stretches;
  for (const uint32_t stream : streams) {
    index.SlicesOf(stream)->ForEachIn(window, [&](const StoredSlice& slice) {
      if (!index.subjects()[slice.subject].migration)
        stretches.Add({std::max(slice.start, window.from), std::min(slice.end, window.to)});
    });
  }
  analysis::BusyUnion busy;
  analysis::BusyTimes times;
  stretches.Drain([&](const BusyStretch& stretch) {
    busy.Add(stretch.start, stretch.end, analysis::WorkClass::kCompute, times);
  });
  return times.busy;
}

}  // namespace

RangeTotals AddUp(const Index& index, std::span<const uint32_t> tracks, Window window) {
  RangeTotals totals{std::vector<LookTotal>(index.looks().size())};
  std::map<std::tuple<std::optional<uint32_t>, model::Id, model::Id>, std::vector<uint32_t>>
      streams;
  for (const uint32_t number : tracks) {
    const SliceList* list = index.SlicesOf(number);
    if (list == nullptr) continue;
    const model::Track& track = index.tracks()[number];
    if (KeepsBusy(track, index)) {
      const model::Id device = track.device != nullptr ? track.device->id : 0;
      streams[{track.process->rank, track.process->id, device}].push_back(number);
    }
    list->ForEachIn(window, [&](const StoredSlice& slice) {
      const uint32_t look = index.LookOf(slice.subject);
      LookTotal& total = totals.looks[look];
      total.look = look;
      ++total.count;
      Accumulate(total.total, std::min(slice.end, window.to) - std::max(slice.start, window.from));
      total.longest = std::max(total.longest, slice.length());
    });
  }
  std::erase_if(totals.looks, [](const LookTotal& total) { return total.count == 0; });
  std::ranges::sort(totals.looks, {},
                    [](const LookTotal& row) { return std::pair(-row.total, row.look); });
  for (const auto& [device, its] : streams)
    totals.busy.push_back({its.front(), BusyTime(index, its, window)});
  return totals;
}

std::vector<analysis::Owner> OwnersAt(const Index& index, uint32_t curve, Time time) {
  static constexpr model::Pool kThePool;
  analysis::OwnerTally tally;
  if (const SliceList* allocations = index.AllocationsOf(curve)) {
    allocations->ForEachIn({time, time}, [&](const StoredSlice& slice) {
      if (slice.end == time) return;
      const model::Subject& subject = index.subjects()[slice.subject];
      tally.Add({.pool = &kThePool,
                 .bytes = slice.number,
                 .origin = {subject.stack, subject.zones, subject.module}});
    });
  }
  return tally.Sorted();
}

}  // namespace gpurec::view
