#include "analysis/memory/survey.h"

#include <algorithm>
#include <utility>

namespace gpurec::analysis {
namespace {

constexpr size_t kMaxLooks = 17;
constexpr size_t kLeastSteps = 4;

void LookAtSteps(const Steps& steps, MemorySurvey::Process& process) {
  std::vector<const Step*> steady;
  for (const Step& step : steps.list) {
    // The last one ends with its work, and not where a next begins.
    if (step.steady && step.number < steps.count) steady.push_back(&step);
  }
  if (steady.size() < kLeastSteps || !process.looks.empty()) return;
  const size_t looks = std::min(steady.size(), kMaxLooks);
  for (size_t look = 0; look < looks; ++look) {
    process.looks.push_back(steady[look * (steady.size() - 1) / (looks - 1)]->host_end);
  }
  process.steps = steady.back()->number - steady.front()->number;
}

// The first part of a run is when it is meant to grow.
void LookEvenly(MemorySurvey::Process& process) {
  constexpr int kSkipped = 4;
  constexpr int kParts = kSkipped + kMaxLooks - 1;
  const Duration part = (process.last - process.first) / kParts;
  for (int index = kSkipped; index <= kParts; ++index)
    process.looks.push_back(process.first + (index * part));
}

}  // namespace

void MemorySurveyor::OnRows(model::Batch batch) {
  summarizer_.OnRows(batch);
  model::ForEachRow(batch, [this](const auto& row) { Add(row); });
}

void MemorySurveyor::Add(const model::Allocation& row) {
  NoteActivity(*row.pool->process, row.allocated);
  Peak& peak = peaks_.try_emplace(row.pool, row.freed.value_or(Time::max())).first->second;
  if (row.allocated < peak.first_free) {
    Accumulate(peak.opening_bytes, row.bytes);
    peak.opening_time = std::max(peak.opening_time, row.allocated);
  } else if (std::pair(row.live_after_alloc, peak.later_time) >
             std::pair(peak.later_bytes, row.allocated)) {
    peak.later_bytes = row.live_after_alloc;
    peak.later_time = row.allocated;
  }
}

void MemorySurveyor::Add(const model::GpuOp& op) {
  if (op.call != 0) NoteActivity(*op.process, op.launched);
}

void MemorySurveyor::Add(const model::DeviceSample& sample) {
  model::DeviceSample& fullest = survey_.fullest[sample.device->id];
  // The latest, when most of what explains it has been recorded.
  if (sample.memory_used_bytes < fullest.memory_used_bytes) return;
  fullest.time = sample.time;
  fullest.memory_used_bytes = sample.memory_used_bytes;
}

void MemorySurveyor::NoteActivity(const model::Process& process, Time time) {
  MemorySurvey::Process& known = survey_.processes[process.id];
  known.first = std::min(known.first, time);
  known.last = std::max(known.last, time);
}

MemorySurvey MemorySurveyor::Finish(const model::Catalog& catalog) {
  for (const auto& [pool, peak] : peaks_) {
    survey_.processes[pool->process->id].has_device_pools |=
        pool->level == event::Level::kBacking && pool->memory == model::Memory::kDevice;
    survey_.pools[pool->id] = {
        .peak_time = peak.later_bytes > peak.opening_bytes ? peak.later_time : peak.opening_time,
        .process = pool->process->id,
        .device = pool->device != nullptr ? pool->device->id : 0,
        .is_inner = pool->level == event::Level::kPool};
  }
  const Summary summary = summarizer_.Finish(catalog);
  for (const auto* lanes : {&summary.devices, &summary.hosts}) {
    for (const DeviceSummary& lane : *lanes) {
      const auto found = survey_.processes.find(lane.process->id);
      if (found != survey_.processes.end()) LookAtSteps(lane.steps, found->second);
    }
  }
  for (auto& [id, process] : survey_.processes) {
    if (process.looks.empty()) LookEvenly(process);
  }
  survey_.start = summary.start;
  return std::move(survey_);
}

}  // namespace gpurec::analysis
