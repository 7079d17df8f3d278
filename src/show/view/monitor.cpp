#include "show/view/monitor.h"

#include <algorithm>

namespace gpurec::view {
namespace {

constexpr uint64_t kFewestSteps = 3;
constexpr auto kLongestStepPeriod = std::chrono::minutes(10);

template <class Key, class What>
std::vector<Snapshot::Total<What>> ByTime(const std::map<Key, Snapshot::Total<What>>& totals) {
  std::vector<Snapshot::Total<What>> rows;
  rows.reserve(totals.size());
  for (const auto& [key, total] : totals) rows.push_back(total);
  std::ranges::sort(rows, std::greater(), &Snapshot::Total<What>::time);
  return rows;
}

template <class What>
void Count(Snapshot::Total<What>& total, const What* what, Duration time) {
  total.what = what;
  ++total.count;
  Accumulate(total.time, time);
}

}  // namespace

std::unique_ptr<analysis::Summarizer> Monitor::NewStepFinder() {
  return std::make_unique<analysis::Summarizer>(analysis::SummaryOptions{.replays = false});
}

void Monitor::OnRows(model::Batch batch) {
  model::ForEachRow(batch, [this](const auto& row) { Add(row); });
  step_finder_->OnRows(batch);
}

void Monitor::OnSettled(Time time) {
  step_finder_->OnSettled(time);
  if (step_period_start_ && latest_ - *step_period_start_ >= step_period_) FindSteps();
}

void Monitor::Add(const model::GpuOp& op) {
  const bool has_length = op.timed() || op.reckoned == model::Reckoned::kByCohort;
  if (!has_length || !op.occupies_gpu()) return;
  const auto [entry, fresh] =
      device_indexes_.try_emplace({op.device, op.process->rank}, devices_.size());
  if (fresh) devices_.push_back({op.device, op.process->rank});
  ops_.push_back({.start = op.start,
                  .end = op.end,
                  .name = op.name,
                  .line = op.origin.stack != nullptr ? op.origin.stack->own : nullptr,
                  .device = entry->second});
  Advance(op.start, op.end);
  while (!ops_.empty() && (ops_.size() > kMaxOps || ops_.front().end < latest_ - window_)) {
    shed_until_ = std::max(shed_until_, ops_.front().end);
    ops_.pop_front();
  }
}

void Monitor::Advance(Time start, Time end) {
  earliest_ = std::min(earliest_, start);
  latest_ = std::max(latest_, end);
  if (!step_period_start_) step_period_start_ = start;
}

void Monitor::FindSteps() {
  const analysis::Steps steps = step_finder_->Finish(*catalog_).steps;
  step_finder_ = NewStepFinder();
  step_period_start_.reset();
  if (steps.steady_count >= kFewestSteps) {
    steps_ = {steps.steady_count, steps.median, steps.p99};
  } else {
    step_period_ = std::min<Duration>(2 * step_period_, kLongestStepPeriod);
  }
}

Snapshot Monitor::Take() const {
  Snapshot snapshot{.devices = devices_, .steps = steps_};
  if (earliest_ > latest_) return snapshot;
  const Time from = std::max({earliest_, latest_ - window_, shed_until_});
  snapshot.window = latest_ - from;
  snapshot.partly_timed = untimed_until_ > from;

  std::vector<Op> ops(ops_.begin(), ops_.end());
  std::ranges::sort(ops, {}, &Op::start);
  std::vector<Time> covered(devices_.size(), from);
  std::map<size_t, Snapshot::Total<model::Name>> kernels;
  std::map<std::pair<const model::Name*, uint32_t>, Snapshot::Total<model::Site>> lines;
  for (const Op& op : ops) {
    if (op.end < from) continue;
    Snapshot::Device& device = snapshot.devices[op.device];
    Time& until = covered[op.device];
    ++device.ops;
    device.busy += std::max(op.end, until) - std::max(op.start, until);
    until = std::max(op.end, until);
    const Duration time = op.end - std::max(op.start, from);
    Count(kernels[op.name != nullptr ? op.name->index + 1 : 0], op.name, time);
    if (op.line != nullptr)
      Count(lines[{op.line->site.file, op.line->site.line}], &op.line->site, time);
  }
  for (Snapshot::Device& device : snapshot.devices) {
    const auto sample = samples_.find(device.device);
    if (sample != samples_.end()) device.sample = sample->second;
  }
  std::ranges::sort(snapshot.devices, {}, [](const Snapshot::Device& row) {
    return std::pair(row.rank, row.device != nullptr ? row.device->ordinal : 0);
  });
  snapshot.kernels = ByTime(kernels);
  snapshot.lines = ByTime(lines);
  return snapshot;
}

}  // namespace gpurec::view
