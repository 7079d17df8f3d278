#include "analysis/lanes/explained_timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/summary/answers.h"
#include "read/model/enum_names.h"

namespace gpurec::analysis {
namespace {

using model::SliceKind;
using model::TrackKind;

std::string_view NameOf(const Part& part) {
  const std::string_view function = model::ToString(part.function);
  if (!function.empty()) return function;
  return part.kernel != nullptr ? part.kernel->short_text() : "collective";
}

std::string NameOf(const DeviceSummary& member) {
  if (member.rank) return fmt::format("rank {}", *member.rank);
  return fmt::format("GPU {} of pid {}", member.device != nullptr ? member.device->ordinal : 0,
                     member.process->pid.value_or(0));
}

std::string_view NameOf(const Steps& steps, const Step& step) {
  if (const std::string_view phase = PhaseName(steps, step); !phase.empty()) return phase;
  if (step.interrupted) return "interrupted step";
  return !step.steady && step.end <= steps.steady_start ? "warm-up step" : "step";
}

}  // namespace

ExplainedTimeline::ExplainedTimeline(SummaryOptions options)
    : summarizer_(Observed(std::move(options))) {}

SummaryOptions ExplainedTimeline::Observed(SummaryOptions options) {
  options.max_steps = SIZE_MAX;
  options.on_idle = [this](const model::IdlePart& part) { AddIdle(part); };
  options.on_critical = [this](const auto& process, const auto* device, const Blame& part) {
    AddCritical({TrackKind::kCritical, &process, device}, part);
  };
  options.on_joined = [this](const Joined& joined) { AddJoined(joined); };
  return options;
}

void ExplainedTimeline::OnRows(model::Batch batch) {
  Timeline::OnRows(batch);
  model::ForEachRow(batch, [this](const auto& row) {
    Add(row);
    ++rows_in_round_;
  });
  summarizer_.OnRows(batch);
  if (rows_in_round_ >= kRowsInARound) CatchUp();
}

void ExplainedTimeline::CatchUp() {
  rows_in_round_ = 0;
  streams_.Pass();
  threads_.Pass();
}

Summary ExplainedTimeline::Finish(const model::Catalog& catalog) {
  AddLosses(catalog);
  CatchUp();
  CatchUp();
  streams_.Close();
  threads_.Close();
  Summary summary = summarizer_.Finish(catalog);
  waits_.Close();
  for (const auto& [track, end] : metric_ends_) Plot(track, end.first, end.second);
  for (const auto* owners : {&summary.devices, &summary.hosts}) {
    for (const DeviceSummary& owner : *owners) AddSteps(owner);
  }
  if (!summary.knows_idle) {
    Withdraw(TrackKind::kIdle);
    Withdraw(TrackKind::kCritical);
  }
  return summary;
}

void ExplainedTimeline::Add(const model::GpuOp& op) {
  processes_.try_emplace(op.process->id, op.process);
  streams_.Add(op);
}

void ExplainedTimeline::Add(const model::Zone& zone) {
  if (zone.is_work) processes_.try_emplace(zone.process->id, zone.process);
  streams_.Add(zone);
}

void ExplainedTimeline::Add(const model::DeviceMetric& sample) {
  const uint32_t track = Find(model::TrackOf(sample));
  const double value = ValueOf(sample);
  Plot(track, sample.start, value);
  metric_ends_[track] = {sample.end, value};
}

void ExplainedTimeline::AddIdle(const model::IdlePart& part) {
  model::Slice slice{.track = Find({TrackKind::kIdle, processes_.at(part.process), part.device}),
                     .start = part.start,
                     .end = part.end,
                     .subject = WaitFor(part.cause, part.origin)};
  slice.subject.kind = SliceKind::kIdle;
  waits_.Add(slice);
}

void ExplainedTimeline::AddCritical(const model::Track& track, const Blame& part) {
  const Bucket& bucket = *part.bucket;
  model::Slice slice{.track = Find(track), .start = part.start, .end = part.end};
  if (IsWork(bucket.charge)) {
    const bool is_named = bucket.name != nullptr && !bucket.name->text.empty();
    slice.subject = {.name = is_named ? std::string_view(bucket.name->text) : model::kNoName,
                     .stack = bucket.stack,
                     .module = bucket.module,
                     .kind = SliceKind::kCriticalWork};
    Emit(slice);
  } else if (IsIdle(bucket.charge)) {
    slice.subject = WaitFor(ToString(bucket.charge), bucket.origin());
    slice.subject.kind = SliceKind::kCriticalWait;
    waits_.Add(slice);
  }
}

// It is named as in "sync at train.py:42".
model::Subject ExplainedTimeline::WaitFor(std::string_view cause, const model::Origin& origin) {
  const model::Path* own = origin.stack != nullptr ? origin.stack->own : nullptr;
  std::string_view& name = wait_names_[{cause.data(), own}];
  if (name.empty())
    name = own != nullptr ? Keep(fmt::format("{} at {}", cause, ShortPlace(own->site))) : cause;
  return {.name = name,
          .stack = origin.stack,
          .zones = origin.zones,
          .cause = cause,
          .inherited = origin.inherited};
}

void ExplainedTimeline::AddJoined(const Joined& joined) {
  const std::string_view waiting =
      Keep("waiting for " + NameOf(*joined.members[joined.last].device));
  for (const auto& [device, part, waited] : joined.members) {
    model::Slice slice{
        .track = Find({TrackKind::kCollectives, device->process, device->device, joined.stride}),
        .start = part->start + waited,
        .end = part->end,
        .number = joined.members.front().part->sequence,
        .subject = {.name = NameOf(*part),
                    .amount = part->bytes,
                    .circle = static_cast<uint32_t>(joined.circle + 1),
                    .kind = SliceKind::kCollective}};
    Emit(slice);
    if (waited == Duration::zero()) continue;
    slice.end = std::exchange(slice.start, part->start);
    slice.subject.name = waiting;
    slice.subject.kind = SliceKind::kWaiting;
    Emit(slice);
  }
}

void ExplainedTimeline::AddSteps(const DeviceSummary& owner) {
  for (const Step& step : owner.steps.list) {
    Emit({.track = Find({TrackKind::kSteps, owner.process, owner.device}),
          .start = step.start,
          .end = step.end,
          .number = step.number,
          .subject = {.name = NameOf(owner.steps, step), .kind = SliceKind::kWholeStep}});
  }
}

}  // namespace gpurec::analysis
