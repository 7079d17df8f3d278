#include "analysis/memory/memory.h"

#include <algorithm>
#include <utility>

#include "analysis/memory/survey.h"

namespace gpurec::analysis {
namespace {

using model::Id;

constexpr size_t kMaxFailures = 16;
constexpr int64_t kFewestSamples = 3;
constexpr auto kLongestMeanSamplePeriod = std::chrono::milliseconds(500);

Id IdOf(const model::Device* device) { return device != nullptr ? device->id : 0; }

// An SDK's backing pool, which does not say what memory it is, is the driver's again by another
// name.
bool TakesDeviceMemory(const model::Pool& pool, const MemorySurvey::Process& process) {
  const auto counted = process.has_device_pools ? model::Memory::kDevice : model::Memory::kUnknown;
  return pool.level == event::Level::kBacking && pool.memory == counted;
}

// What one owner holds at each of its process's looks.
struct History {
  Owner last;
  std::vector<uint64_t> bytes;

  // It rises at half of the looks or more, and hardly ever falls.
  bool Grows() const {
    size_t rises = 0;
    size_t falls = 0;
    for (size_t look = 1; look < bytes.size(); ++look) {
      rises += size_t{bytes[look] > bytes[look - 1]};
      falls += size_t{bytes[look] < bytes[look - 1]};
    }
    return rises >= std::max<size_t>(3, bytes.size() / 2) && falls <= rises / 4 &&
           bytes.back() > bytes.front();
  }
};

// The second reading.
class Sums final : public model::Consumer {
 public:
  Sums(MemorySurvey survey, Moment moment) : survey_(std::move(survey)), moment_(moment) {
    for (const auto& [id, pool] : survey_.pools) {
      if (pool.is_inner) inner_pools_[{pool.process, pool.device}].push_back(id);
    }
  }

  void OnRows(model::Batch batch) override {
    model::ForEachRow(batch, [this](const auto& row) { Add(row); });
  }

  MemoryReport Finish(model::Catalog catalog) {
    MemoryReport report{.catalog = std::move(catalog), .start = survey_.start, .moment = moment_};
    report.cached = CachedPools(report.catalog);
    const LossIndex losses(report.catalog);
    for (auto& [id, use] : pools_) {
      const model::Process& process = *use.pool->process;
      use.bound =
          BoundOf(process, losses) | (process.unmatched_free ? Bound::kAtMost : Bound::kExact);
      use.owners = owners_[id].Sorted();
      if (const auto found = reserved_.find(id); found != reserved_.end())
        use.reserved_bytes = found->second;
      report.pools.push_back(std::move(use));
    }
    for (const auto& [key, history] : histories_) {
      if (!history.Grows()) continue;
      const MemorySurvey::Process& process = survey_.processes.at(history.last.pool->process->id);
      report.growth.push_back({.owner = history.last,
                               .grown_bytes = history.bytes.back() - history.bytes.front(),
                               .steps = process.steps,
                               .time = process.looks.back() - process.looks.front()});
    }
    for (auto& [key, use] : scratch_) {
      use.launches = use.kernel != nullptr ? launches_[{key.first, use.kernel}] : 0;
      report.scratch.push_back(use);
    }
    for (auto& [id, use] : devices_) {
      use.too_few_samples = std::cmp_less(use.samples, SamplesNeeded());
      if (use.used_bytes != 0) report.devices.push_back(use);
    }
    std::ranges::stable_sort(report.pools, std::greater(), &PoolUse::peak_bytes);
    std::ranges::sort(report.growth, std::greater(), &Growth::grown_bytes);
    std::ranges::stable_sort(report.scratch, std::greater(), &ScratchUse::largest_bytes);
    std::ranges::stable_sort(failures_, {}, &model::AllocFailure::time);
    report.failures = std::move(failures_);
    report.failure_count = failure_count_;
    return report;
  }

 private:
  void Add(const model::Allocation& row) {
    // A live trace may have gained some since the survey.
    const auto surveyed = survey_.pools.find(row.pool->id);
    if (surveyed == survey_.pools.end() || surveyed->second.process != row.pool->process->id)
      return;
    const MemorySurvey::Process& process = survey_.processes.at(surveyed->second.process);
    PoolUse& use = pools_[row.pool->id];
    use.pool = row.pool;
    use.peak_time = surveyed->second.peak_time;
    ++use.allocations;
    if (IsLiveAt(row, use.peak_time)) Accumulate(use.peak_bytes, row.bytes);
    if (IsLiveAt(row, process.last)) Accumulate(use.end_bytes, row.bytes);
    if (!row.freed) Accumulate(use.unfreed_bytes, row.bytes);

    Time wanted = moment_.kind == Moment::Kind::kPeak ? use.peak_time : process.last;
    if (moment_.kind == Moment::Kind::kTime) wanted = survey_.start + moment_.since_start;
    if (IsLiveAt(row, wanted)) owners_[row.pool->id].Add(row);
    AddToHistory(row, process);
    if (TakesDeviceMemory(*row.pool, process)) AddBacking(row);
  }

  void AddToHistory(const model::Allocation& row, const MemorySurvey::Process& process) {
    const std::vector<Time>& looks = process.looks;
    // With no steps, the looks fall anywhere in a round, so only what outlasts one of them counts.
    const Duration wait = process.steps == 0 ? looks[1] - looks[0] : Duration();
    const auto first = std::ranges::lower_bound(looks, row.allocated + wait);
    const auto end = std::ranges::lower_bound(looks, row.freed.value_or(Time::max()));
    if (first >= end) return;
    History& history = histories_[KeyOf(row)];
    history.bytes.resize(looks.size());
    history.last.pool = row.pool;
    history.last.place = PlaceOf(row.origin);
    for (auto look = first; look != end; ++look) {
      Accumulate(history.bytes[static_cast<size_t>(look - looks.begin())], row.bytes);
    }
    if (end == looks.end()) history.last.Add(row);
  }

  void AddBacking(const model::Allocation& row) {
    for (const Id id : inner_pools_[{row.pool->process->id, IdOf(row.pool->device)}]) {
      if (IsLiveAt(row, survey_.pools.at(id).peak_time)) Accumulate(reserved_[id], row.bytes);
    }
    if (DeviceUse* use = Fullest(row.pool->device); use != nullptr && IsLiveAt(row, use->time)) {
      Accumulate(use->backing_bytes, row.bytes);
    }
  }

  void Add(const model::Scratch& row) {
    const bool is_alloc = row.op == event::ScratchOp::kAlloc;
    if (DeviceUse* use = Fullest(row.device); use != nullptr && row.start <= use->time) {
      use->scratch_bytes = is_alloc ? use->scratch_bytes + row.bytes
                                    : use->scratch_bytes - std::min(row.bytes, use->scratch_bytes);
    }
    if (!is_alloc) return;
    ScratchUse& use =
        scratch_[{IdOf(row.device), row.kernel != nullptr ? row.kernel->index + 1 : 0}];
    if (row.bytes >= use.largest_bytes) use.place = PlaceOf(row.origin);
    use.device = row.device;
    use.kernel = row.kernel;
    ++use.allocs;
    use.use_once += uint64_t{row.use_once};
    use.largest_bytes = std::max(use.largest_bytes, row.bytes);
    Accumulate(use.stall, row.end - row.start);
  }

  void Add(const model::AllocFailure& row) {
    ++failure_count_;
    if (failures_.size() == kMaxFailures) failures_.erase(failures_.begin());
    failures_.push_back(row);
  }

  void Add(const model::GpuOp& op) { ++launches_[{IdOf(op.device), op.name}]; }
  void Add(const model::DeviceSample& sample) {
    if (DeviceUse* use = Fullest(sample.device)) ++use->samples;
  }
  void Add(const OneOf<model::Call, model::Gap, model::HostSample, model::DeviceMetric,
                       model::Collective, model::Zone, model::Mark, model::CounterValue,
                       model::QueueEvent, model::MemoryEvent, model::Request> auto& /*unused*/) {}
  void Add(const event::Sample auto& /*unused*/) {}

  int64_t SamplesNeeded() const {
    int64_t needed = kFewestSamples;
    for (const auto& [id, process] : survey_.processes) {
      if (process.first > process.last) continue;
      needed = std::max(needed, (process.last - process.first) / kLongestMeanSamplePeriod);
    }
    return needed;
  }

  DeviceUse* Fullest(const model::Device* device) {
    const auto found = survey_.fullest.find(IdOf(device));
    if (found == survey_.fullest.end()) return nullptr;
    return &devices_
                .try_emplace(found->first, device, found->second.time,
                             found->second.memory_used_bytes)
                .first->second;
  }

  MemorySurvey survey_;
  Moment moment_;
  std::map<Id, PoolUse> pools_;
  std::map<Id, OwnerTally> owners_;
  std::map<Id, uint64_t> reserved_;
  std::map<std::pair<Id, Id>, std::vector<Id>> inner_pools_;  // By process and device.
  std::map<OwnerKey, History> histories_;
  std::map<std::pair<Id, size_t>, ScratchUse> scratch_;
  std::map<std::pair<Id, const model::Name*>, uint64_t> launches_;
  std::map<Id, DeviceUse> devices_;
  std::vector<model::AllocFailure> failures_;
  uint64_t failure_count_ = 0;
};

}  // namespace

LossIndex::LossIndex(const model::Catalog& catalog) {
  for (const model::Loss& loss : catalog.losses) rows_[loss.process].try_emplace(loss.kind, loss);
}

std::vector<model::Loss> LossIndex::Of(const model::Process& process) const {
  std::vector<model::Loss> losses;
  for (const model::Process* owner : std::to_array<const model::Process*>({&process, nullptr})) {
    const auto found = rows_.find(owner);
    if (found == rows_.end()) continue;
    for (const auto& [kind, loss] : found->second) losses.push_back(loss);
  }
  return losses;
}

std::string_view ToString(Bound bound) {
  return std::to_array<std::string_view>(
      {"exact", "at_least", "at_most", "either"})[static_cast<size_t>(bound)];
}

Bound BoundOf(const model::Process& process, const LossIndex& losses) {
  using enum event::LossKind;
  bool allocs_lost = process.run->damaged_bytes != 0;
  bool frees_lost = allocs_lost;
  for (const model::Loss& loss : losses.Of(process)) {
    const bool either =
        loss.kind == kMemoryRingFull || loss.kind == kRingDamaged || loss.kind == kOutOfMemory;
    allocs_lost |= either || loss.kind == kUnknownFree || loss.kind == kAllocationsOmitted ||
                   loss.kind == kTraceCut;
    frees_lost |= either || loss.kind == kReusedAddress || loss.kind == kFreeRingFull;
  }
  if (allocs_lost) return frees_lost ? Bound::kEither : Bound::kAtLeast;
  return frees_lost ? Bound::kAtMost : Bound::kExact;
}

MemoryReport AnalyseMemory(const ReadRows& read, Moment moment, const SummaryOptions& options) {
  MemorySurveyor surveyor(options);
  Sums all_sums(surveyor.Finish(read(surveyor)), moment);
  return all_sums.Finish(read(all_sums));
}

}  // namespace gpurec::analysis
