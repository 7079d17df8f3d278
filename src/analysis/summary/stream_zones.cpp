// What a Summarizer does with the zones on streams.

#include "analysis/summary/summary.h"
#include "analysis/summary/totals.h"

namespace gpurec::analysis {

ZoneCutter Summarizer::NewZoneCutter() {
  constexpr size_t kMostWaitingWhenBrief = size_t{1} << 15;
  ZoneCutter::Listener listener{
      .on_piece = [this](const ZonePiece& piece) { AddPiece(piece); },
      .on_unknown = [this](const model::Process& process, const model::Device* device, Time start,
                           Time end) { Touch(StateOf(process, device)).AddBlindSpot(start, end); }};
  if (!options_.brief && !options_.on_step) {
    listener.on_end = [this](const StreamZone& zone, Duration own, Duration held) {
      zone_lengths_[{zone.process->id, zone.device}].Add(zone, own, held);
    };
  }
  return ZoneCutter(std::move(listener),
                    options_.brief ? kMostWaitingWhenBrief : ZoneCutter::kMostWaiting);
}

void Summarizer::AddStreamZone(const model::Zone& zone) {
  zone_cutter_.Add(zone);
  const model::Name* name = options_.brief ? nullptr : zone.site.name;
  if (!zone.start || !zone.end) {
    if (zone.is_work) CountUntimed({.name = name, .state = zone.state, .count = 1});
    return;
  }
  const Duration length = *zone.end - *zone.start;
  NamedTotals& totals = Count(gpu_zones_, name, {.count = 1, .total = length, .longest = length});
  if (zone.is_work && zone.closed && IsStep(totals))
    AddStep(zone, zone.issued, std::max(zone.issued + Duration(1), *zone.closed));
}

void Summarizer::AddPiece(const ZonePiece& piece) {
  const StreamZone& zone = piece.zone;
  Work& work = Touch(StateOf(*zone.process, zone.device)).AddWork(piece.start);
  work.end = piece.end;
  work.launched = std::min(piece.launched, piece.start);
  work.bucket =
      options_.brief
          ? buckets_->Find(Charge::kZone)
          : buckets_->Find(BucketKey::For(Charge::kZone, zone.name, {zone.frame, zone.nest}));
  work.call = -piece.launch;
  work.process = static_cast<uint32_t>(zone.process->id);
  work.thread = zone.thread;
  work.stream = zone.stream;
  work.resumes = piece.resumes;
  if (piece.held > Duration::zero())
    work.Set({Charge::kHeldOpen, std::chrono::duration<float>(piece.held) / work.length()});
}

// Zones that lie beside kernels need not know their device, and then go with their process's first.
std::vector<LongRun> Summarizer::LongRunsOf(const DeviceState& device) const {
  std::vector<LongRun> runs;
  for (const auto& [key, lengths] : zone_lengths_) {
    const auto host = hosts_.find(key.first);
    if (host == hosts_.end() || host->second.devices.empty()) continue;
    const std::vector<DeviceState*>& used = host->second.devices;
    const auto own = std::ranges::find(used, key.second, &DeviceState::device);
    if ((own != used.end() ? *own : used.front()) != &device) continue;
    std::ranges::copy(lengths.LongRuns(), std::back_inserter(runs));
  }
  return runs;
}

bool IsOfZones(const Summary& summary) {
  return !summary.devices.empty() && std::ranges::all_of(summary.devices, &DeviceSummary::of_zones);
}

}  // namespace gpurec::analysis
