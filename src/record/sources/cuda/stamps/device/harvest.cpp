#include "record/sources/cuda/stamps/device/harvest.h"

#include <algorithm>
#include <ranges>

#include "record/sources/cuda/stamps/controller.h"
#include "record/sources/cuda/stamps/device/kernels.h"

namespace gpurec::cuda::stamps {
namespace {

using namespace std::chrono_literals;
using sources::DeviceNs;

// For the host's store to reach the GPU.
constexpr Duration kBusLatency = 2us;

// Work whose gate gave up is taken to start as its call returned, which is some microseconds off.
// So is work before the first calibration.
constexpr Duration kShortestWithoutGate = 200us;

constexpr Duration kShortestWork = 100ns;

// Work that starts later than this after its call has stood in a queue, even by a poor clock.
constexpr Duration kLongestLag = 1ms;

// A full trace's own instruments are in its lengths, and ours are to be comparable. These two go by
// what a stamp takes in a graph. docs/performance.md says how their ratios were chosen.
Duration LengthOfAnEmptyLaunch(Duration stamp) { return stamp * 5 / 4; }
Duration ExcessOfANode(Duration stamp) { return stamp * 15 / 16; }

Duration Elapsed(uint64_t from, uint64_t to) { return Duration(static_cast<int64_t>(to - from)); }

}  // namespace

void Harvest::Median::Add(Duration value) {
  values_[count_++ % values_.size()] = value;
  auto sorted = values_;
  const auto known = std::span(sorted).first(std::min(count_, sorted.size()));
  std::ranges::sort(known);
  value_ = known[(known.size() - 1) / 2];
}

void Harvest::Add(Sample sample) {
  const std::scoped_lock lock(mutex_);
  added_.push_back(std::move(sample));
}

bool Harvest::Reap() {
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::move(added_, std::back_inserter(in_flight_));
    added_.clear();
  }
  // The last first, so that no sample is taken before an earlier one of its stream.
  std::vector<Sample> ended;
  for (Sample& sample : in_flight_ | std::views::reverse) {
    if (stamper_.ClosedAt(sample.lease) != 0) ended.push_back(std::exchange(sample, {}));
  }
  std::erase_if(in_flight_, [](const Sample& sample) { return !sample.lease; });

  const Time now = tools_.Now();
  for (const Sample& sample : ended | std::views::reverse) {
    Observe(sample, now);
    Calibrate(sample);
    if (sample.method == Method::kNone) {
      const Time time = std::max(ToHost(stamper_.ClosedAt(sample.lease)), sample.began);
      tools_.recorder.Report(event::Progress{.time = time, .launch = sample.op.launch});
    } else if (sample.cohort != nullptr) {
      sample.cohort->queued =
          ToHost(stamper_.Stamps(sample.lease).front()) - sample.returned > kLongestLag;
      sample.twin ? ReportNodes(sample) : ReportLaunch(sample, now);
    }
  }
  ReportMarks();
  return !in_flight_.empty();
}

// A gate that was seen both closed and open ties the clocks to within microseconds.
void Harvest::Observe(const Sample& sample, Time now) {
  const std::span<const uint64_t> stamps = stamper_.Stamps(sample.lease);
  DeviceNs reading{stamper_.ClosedAt(sample.lease)};
  if (sample.method == Method::kGated && stamps[kGateSeenOpen] != 0) {
    reading = DeviceNs{stamps[kGateSeenOpen]};
    const Duration unsure = Elapsed(stamps[kGateSeenClosed], stamps[kGateSeenOpen]) + kBusLatency;
    clock_.Observe(reading, sample.opening,
                   stamps[kGateSeenClosed] != 0 ? sample.opened + unsure : now);
  } else {
    clock_.Observe(sample.twin ? DeviceNs{stamps.front()} : reading, sample.began, now);
  }
  const Duration error = clock_.Error(reading);
  if (sample.cohort == nullptr || error < 2 * clock_error_) return;
  clock_error_ = error;
  tools_.recorder.Report(event::ClockError{
      .time = now, .error_ns = static_cast<uint64_t>(error.count()), .device = sample.op.device});
}

void Harvest::Calibrate(const Sample& sample) {
  const std::span<const uint64_t> stamps = stamper_.Stamps(sample.lease);
  if (sample.twin) {
    constexpr size_t kLast = TwinLayout::kLeadingStamps - 1;
    stamp_in_graph_.Add(Elapsed(stamps[1], stamps[kLast]) / (kLast - 1));
    node_pitch_ = stamp_in_graph_.value();
  }
  if (sample.calibrates && stamps[kGateSeenOpen] != 0) {
    round_empty_.Add(Elapsed(stamps[kGatePassed], stamper_.ClosedAt(sample.lease)));
    launch_pitch_ = round_empty_.value() / 2;
  }
}

void Harvest::ReportLaunch(const Sample& sample, Time now) {
  const std::span<const uint64_t> stamps = stamper_.Stamps(sample.lease);
  const Duration excess =
      std::max(round_empty_.value() - LengthOfAnEmptyLaunch(stamp_in_graph_.value()), 0ns);
  Time start = ToHost(stamps.front()) + (excess / 2);
  const Time end = ToHost(stamper_.ClosedAt(sample.lease)) - (excess / 2);
  bool valid =
      std::chrono::abs(end - start) <= now - sample.began;  // Or the GPU's clock has stepped.
  if (sample.method == Method::kGated && stamps[kGateSeenOpen] == 0) {
    start = std::max(start, sample.returned);
    // A close that was queued late tells when that was, and not when the work ended.
    valid &= end - std::max(start, sample.opening) >= kShortestWithoutGate;
  }
  if (round_empty_.value() == 0ns) valid &= end - start >= kShortestWithoutGate;
  sources::Result result = sample.cohort->result;
  Duration length = end - start;
  if (auto* transfer = std::get_if<event::Transfer>(&result)) {
    transfer->bytes = sample.bytes;
    // A small fill has less excess than a kernel, and would seem to take under half of its time.
    length = std::max(length, stamp_in_graph_.value());
  }
  if (!valid) sources::OpOf(result).state = event::OpState::kUnsampled;
  Report(result, sample, start, length);
  if (valid) Controller::Learn(*sample.cohort, std::max(length, kShortestWork));
}

void Harvest::ReportNodes(const Sample& sample) {
  const std::span<const uint64_t> stamps = stamper_.Stamps(sample.lease);
  const Duration excess = ExcessOfANode(stamp_in_graph_.value());
  Duration all{};
  for (const TwinLayout::Node& node : sample.twin->nodes) {
    const Duration length = Elapsed(stamps[node.before], stamps[node.after]) - excess;
    Report(node.result, sample, ToHost(stamps[node.before]) + (excess / 2), length);
    all += length;
  }
  Controller::Learn(*sample.cohort, std::max(all, kShortestWork));
}

void Harvest::Report(sources::Result result, const Sample& sample, Time start,
                     Duration length) const {
  event::Op& op = sources::OpOf(result);
  op.launch = sample.op.launch;
  op.device = sample.op.device;
  op.stream = sample.op.stream;
  op.graph = sample.op.graph;
  if (op.state != event::OpState::kUnsampled) {
    op.state = event::OpState::kDone;
    op.start = std::max(start, sample.began);
    op.end = op.start + std::max(length, kShortestWork);
  }
  sources::Report(tools_.recorder, result);
}

void Harvest::ReportMarks() {
  for (size_t slot = 0; slot < marks_seen_.size(); ++slot) {
    const uint64_t word = stamper_.marks()[slot];
    if (std::exchange(marks_seen_[slot], word) != word && word != 0) {
      tools_.recorder.Report(event::Progress::FromWord(word));
    }
  }
}

}  // namespace gpurec::cuda::stamps
