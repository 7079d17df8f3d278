#include "analysis/summary/narrow.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/number.h"
#include "base/quantity.h"
#include "base/text.h"

namespace gpurec::analysis {

// Where and when a row is.
struct Narrower::Place {
  const model::Process* process = nullptr;
  const model::Device* device = nullptr;
  Time start = Time::min();
  Time end = start;
  bool device_time = false;

  static Place Of(const model::GpuOp& op) {
    if (op.timed() || op.reckoned != model::Reckoned::kNo)
      return {op.process, op.device, op.start, op.end, true};
    if (op.call == 0) return {op.process, op.device, Time::min(), Time::max()};
    const bool open = op.state == model::OpState::kUnfinished;
    return {op.process, op.device, op.launched, open ? Time::max() : op.launched};
  }
  static Place Of(const model::Call& call) {
    return {call.process, nullptr, call.start, call.latest_end()};
  }
  static Place Of(const model::Zone& zone) {
    if (zone.is_work && !zone.start) return {zone.process, zone.device, zone.issued, zone.issued};
    return {zone.process, zone.device, zone.start.value_or(Time::min()),
            zone.end.value_or(Time::max()), zone.on_gpu && zone.start};
  }
  static Place Of(const model::Allocation& row) {
    return {row.pool->process, row.pool->device, row.allocated, row.freed.value_or(Time::max())};
  }
  static Place Of(const model::AllocFailure& row) {
    return {row.pool->process, row.pool->device, row.time};
  }
  static Place Of(const model::Scratch& row) {
    return {row.process, row.device, row.start, row.end};
  }
  static Place Of(const model::Gap& gap) { return {gap.process, nullptr, gap.start, gap.end}; }
  static Place Of(const model::HostSample& row) {
    return {row.process, nullptr, row.time - row.length, row.time};
  }
  static Place Of(const model::Collective& row) {
    if (row.start && row.end) return {row.process, row.device, *row.start, *row.end, true};
    const bool open = row.unlaunched || row.state == model::OpState::kUnfinished;
    return {row.process, row.device, row.called, open ? Time::max() : row.called};
  }
  static Place Of(const model::DeviceMetric& row) {
    return {nullptr, row.device, row.start, row.end, true};
  }
  static Place Of(const model::Request& row) {
    return {row.process, nullptr, row.start, row.end.value_or(Time::max())};
  }
  static Place Of(const model::Mark& mark) { return {mark.process, nullptr, mark.time}; }
  static Place Of(const model::CounterValue& row) { return {row.process, nullptr, row.time}; }
  static Place Of(const model::RuntimeEvent& row) { return {row.process, nullptr, row.time}; }

  // From the first of its times to the last.
  template <class Event>
  static Place Of(const model::Sampled<Event>& row) {
    Place place{row.process, row.device, Time::max(), Time::min()};
    Event::Stored::ForEach(row, [&]<class Field>(const Field& field) {
      if constexpr (std::is_same_v<Field, Time>) {
        place.start = std::min(place.start, field);
        place.end = std::max(place.end, field);
      }
    });
    return place;
  }
};

namespace {

bool Contains(const std::vector<Range>& ranges, uint64_t value) {
  return std::ranges::any_of(
      ranges, [&](const Range& range) { return range.first <= value && value <= range.last; });
}

Time StartOfWhole(const std::optional<JobClock>& job, const model::Catalog& catalog) {
  if (!job) return StartOf(catalog);
  return job->epoch && catalog.epoch ? job->start + model::ShiftBetween(*catalog.epoch, *job->epoch)
                                     : job->start;
}

std::string WhyNoStep(const Steps& steps, uint64_t number) {
  if (steps.count == 0)
    return "no steps were found; name the zone that is one with --step-zone, or use --from and "
           "--to";
  return fmt::format("there is no step {}: the trace has {}, counted from 1", number,
                     Counted(steps.count, "step"));
}

void Widen(Window& window, Time start, Time end) {
  window = {std::min(window.start, start), std::max(window.end, end)};
}

}  // namespace

std::optional<Range> ParseRange(std::string_view text) {
  const size_t dash = text.find('-');
  const auto first = ParseNumber<uint64_t>(text.substr(0, dash));
  auto last = first;
  if (dash != std::string_view::npos) {
    last = dash + 1 == text.size() ? UINT64_MAX : ParseNumber<uint64_t>(text.substr(dash + 1));
  }
  if (!first || !last || *last < *first) return std::nullopt;
  return Range{*first, *last};
}

bool Selection::Has(const model::Process* process) const {
  return ranks.empty() || process == nullptr || (process->rank && Contains(ranks, *process->rank));
}

bool Selection::Has(const model::Device* device) const {
  return devices.empty() || device == nullptr || Contains(devices, device->ordinal);
}

const StepWindow& Selection::StepsOf(const model::Process* process,
                                     const model::Device* device) const {
  const model::Id id = process != nullptr ? process->id : 0;
  auto found = steps.find({id, device != nullptr ? device->id : 0});
  if (found == steps.end()) found = steps.find({id, 0});
  return (found != steps.end() ? found : steps.begin())->second;
}

void Selection::Align(const Ranks& compared) {
  if (compared.matched == 0) {
    throw Error(
        "no collectives match across the ranks, so there is nothing to align by; see: gpurec "
        "summary");
  }
  for (const RankShare& share : compared.shares) {
    const DeviceSummary& row = *share.device;
    const Duration offset =
        run_offsets.try_emplace(row.process->run->id, share.clock_offset).first->second;
    if (row.device != nullptr) device_offsets.try_emplace(row.device->id, offset);
  }
}

void Selection::AlignWithJob(const JobClock& clock, const Summary& summary) {
  for (const DeviceSummary& row : summary.devices) {
    const auto offset =
        std::ranges::find(clock.offsets, row.process->run->path, &JobClock::Offset::path);
    if (offset == clock.offsets.end()) continue;
    run_offsets.try_emplace(row.process->run->id, offset->offset);
    if (row.device != nullptr) device_offsets.try_emplace(row.device->id, offset->offset);
  }
}

JobClock JobClock::Of(const model::Catalog& catalog, const Ranks& compared, bool align) {
  JobClock clock{catalog.epoch, StartOf(catalog)};
  Selection aligned;
  if (align) aligned.Align(compared);
  for (const model::Run& run : catalog.runs) {
    if (const auto offset = aligned.run_offsets.find(run.id); offset != aligned.run_offsets.end())
      clock.offsets.push_back({run.path, offset->second});
  }
  return clock;
}

void Selection::ChooseSteps(const Summary& summary, Range numbers) {
  constexpr Window kNever{Time::max(), Time::min()};
  const auto choose = [&](const DeviceSummary& row, const Step& step) {
    const model::Id process = row.process->id;
    for (const auto& key :
         {std::pair(process, row.device != nullptr ? row.device->id : 0), {process, 0}, {0, 0}}) {
      StepWindow& chosen = steps.try_emplace(key, StepWindow{kNever, kNever}).first->second;
      Widen(chosen.device, step.start, step.end);
      Widen(chosen.host, step.host_start, step.host_end);
      if (row.steps.source != StepSource::kSequence || key.second == 0) continue;
      if (chosen.limits.empty()) {
        chosen.limits.push_back({.time = step.host_start,
                                 .source = StepSource::kSequence,
                                 .kind = StepLimit::Kind::kOpens,
                                 .earliest = step.start});
      }
      chosen.limits.push_back({.time = step.host_end, .source = StepSource::kSequence});
    }
  };
  for (const auto* rows : {&summary.devices, &summary.hosts}) {
    for (const DeviceSummary& row : *rows) {
      for (const Step& step : row.steps.list) {
        if (numbers.first <= step.number && step.number <= numbers.last) choose(row, step);
      }
    }
  }
  first_step = numbers.first;
  if (job) steps.try_emplace({0, 0}, StepWindow{kNever, kNever});
  if (steps.empty()) throw Error(WhyNoStep(summary.steps, numbers.first));
}

Narrower::Narrower(Selection selection, model::Consumer& next)
    : selection_(std::move(selection)), next_(next) {
  for (const auto& [run, offset] : selection_.run_offsets) {
    least_offset_ = std::min(least_offset_, offset);
  }
}

void Narrower::OnRows(model::Batch batch) {
  if (selection_.from) window_.start = StartOfWhole(selection_.job, *catalog_) + *selection_.from;
  if (selection_.to) window_.end = StartOfWhole(selection_.job, *catalog_) + *selection_.to;
  model::WithRows(batch, [this]<class Row>(model::Rows<Row> rows) {
    if (selection_.run_offsets.empty()) {
      HandOn(rows);
      return;
    }
    std::vector<Row> shifted(rows.begin(), rows.end());
    for (Row& row : shifted) Shift(row);
    HandOn<Row>(shifted);
  });
}

void Narrower::OnSettled(Time time) {
  next_.OnSettled(std::max(time, Time::min() - least_offset_) + least_offset_);
}

template <class Row>
void Narrower::Shift(Row& row) const {
  const Place place = Place::Of(row);
  if (place.process == nullptr && place.device == nullptr) return;
  const auto& offsets =
      place.process != nullptr ? selection_.run_offsets : selection_.device_offsets;
  const auto found =
      offsets.find(place.process != nullptr ? place.process->run->id : place.device->id);
  if (found != offsets.end()) model::Shift(row, found->second);
}

// Each run of rows that are kept goes on as it is, so that none is copied.
template <class Row>
void Narrower::HandOn(model::Rows<Row> rows) {
  const auto keeps = [this](const Row& row) {
    if constexpr (std::is_same_v<Row, model::GpuOp>) {
      if (!KeepsName(row.name)) return false;
    } else if constexpr (std::is_same_v<Row, model::Zone>) {
      if (row.is_work && !KeepsName(row.site.name)) return false;
    } else if constexpr (std::is_same_v<Row, model::Collective>) {
      if (!KeepsName(row.kernel)) return false;
    }
    return Keeps(Place::Of(row));
  };
  size_t first = 0;
  for (size_t index = 0; index <= rows.size(); ++index) {
    if (index < rows.size() && keeps(rows[index])) continue;
    if (index > first) next_.OnRows(rows.subspan(first, index - first));
    first = index + 1;
  }
}

bool Narrower::Keeps(const Place& place) const {
  if (!selection_.Has(place.process) || !selection_.Has(place.device) ||
      !window_.Overlaps(place.start, place.end)) {
    return false;
  }
  if (selection_.steps.empty()) return true;
  const StepWindow& chosen = selection_.StepsOf(place.process, place.device);
  // An operation belongs to the step in which it starts.
  return place.device_time ? chosen.device.Overlaps(place.start, place.start)
                           : chosen.host.Overlaps(place.start, place.end);
}

bool Narrower::KeepsName(const model::Name* name) {
  if (selection_.name.empty()) return true;
  if (name == nullptr) return false;
  if (name->index >= name_matches_.size()) name_matches_.resize(name->index + 1);
  std::optional<bool>& matches = name_matches_[name->index];
  if (!matches) matches = ContainsInAnyCase(name->text, selection_.name);
  return *matches;
}

}  // namespace gpurec::analysis
