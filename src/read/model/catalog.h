#pragma once

#include <algorithm>
#include <deque>
#include <set>
#include <span>
#include <variant>

#include "read/model/collective_rows.h"
#include "read/model/counter_rows.h"
#include "read/model/metric_rows.h"
#include "read/model/names.h"
#include "read/model/origins/modules.h"
#include "read/model/origins/paths.h"
#include "read/model/rows.h"
#include "read/model/sample_rows.h"
#include "read/model/sdk_rows.h"

namespace gpurec::model {

// What to add to the times of a clock with `its_epoch`, to have those of one with `epoch`.
inline Duration ShiftBetween(Duration epoch, Duration its_epoch) {
  constexpr Duration kLimit{int64_t{1} << 60};  // Keeps a damaged one from overflowing a time.
  return std::clamp(its_epoch - epoch, -kLimit, kLimit);
}

// The small tables, which are kept whole. The large ones only pass through a Consumer.
// Ownership: rows point into it, and stay valid when it grows or is moved.
struct Catalog {
  Catalog() = default;
  Catalog(Catalog&&) = default;  // NOLINT(performance-noexcept-move-constructor): deques allocate.
  Catalog& operator=(Catalog&&) = default;
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;
  ~Catalog() = default;

  // What to add to the times of a clock with that epoch. The first clock to ask is kept.
  Duration ShiftFrom(Duration its_epoch) {
    if (!epoch) epoch = its_epoch;
    return ShiftBetween(*epoch, its_epoch);
  }

  void SetStart(Run& run, Time start) {
    if (run.start) starts.erase(starts.find(*run.start));
    starts.insert(*(run.start = start));
  }

  std::optional<Duration> epoch;  // What to add to a time to have it since 1970.
  Names names;
  Paths paths;
  Paths zone_places{Paths::Listed::kNo};
  Modules modules;
  std::deque<Run> runs;
  std::deque<Process> processes;
  std::deque<UntracedProcess> untraced;
  std::deque<Device> devices;
  std::deque<Label> labels;
  std::deque<Pool> pools;
  std::deque<EarlierKernel> earlier_kernels;
  std::deque<Trigger> triggers;
  std::deque<CounterSet> counter_sets;
  std::deque<Instruction> instructions;
  std::deque<Stall> stalls;
  std::deque<Doubt> doubts;
  std::deque<Membership> memberships;
  std::deque<Loss> losses;
  std::deque<Note> notes;
  std::multiset<Time> starts;  // Of the runs that have one.
};

template <template <class...> class Holder, template <class> class Each, class... Samples>
auto HoldLargeTables(event::List<Samples...>)
    -> Holder<Each<GpuOp>, Each<Call>, Each<Zone>, Each<Mark>, Each<CounterValue>, Each<Allocation>,
              Each<AllocFailure>, Each<Scratch>, Each<Gap>, Each<HostSample>, Each<Collective>,
              Each<DeviceMetric>, Each<Sampled<Samples>>..., Each<QueueEvent>, Each<MemoryEvent>,
              Each<Request>>;

// The rows of the large tables.
template <template <class...> class Holder, template <class> class Each>
using LargeTables = decltype(HoldLargeTables<Holder, Each>(event::All::Samples()));

template <class Row>
using Rows = std::span<const Row>;
using Batch = LargeTables<std::variant, Rows>;

// Calls `visit` with the batch's rows. std::visit would do, but takes a second to compile each
// time.
template <class Visit, class... Tables>
void WithRows(const std::variant<Tables...>& batch, Visit visit) {
  static_cast<void>(
      ((std::holds_alternative<Tables>(batch) && (visit(*std::get_if<Tables>(&batch)), true)) ||
       ...));
}

// Calls `visit` with each of them.
template <class Visit>
void ForEachRow(Batch batch, Visit visit) {
  WithRows(batch, [&](auto rows) {
    for (const auto& row : rows) visit(row);
  });
}

// Takes the large tables in batches, in no strict order of time. A batch is valid for one call.
class Consumer {
 public:
  Consumer() = default;
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  virtual ~Consumer() = default;

  virtual void OnRows(Batch batch) = 0;

  // No operation still to come should start before `time`.
  virtual void OnSettled(Time /*time*/) {}

  // Whether it may be called on another thread while the reading goes on. Of the catalog it may
  // then read only the runs and what its rows point to, and there nothing that tells of an end, a
  // clock's error or a pool's bytes. A process's stage is allowed.
  virtual bool MayRunAside() const { return false; }
};

}  // namespace gpurec::model
