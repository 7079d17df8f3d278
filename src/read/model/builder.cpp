#include "read/model/builder.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "read/model/hardware/limits.h"

namespace gpurec::model {
namespace {

// Ordinals depend on what a process was allowed to see, so they are only a last resort.
std::string IdentityOf(const Device& device) {
  if (!device.uuid.empty()) return device.host + '\0' + device.uuid;
  return device.host + '\0' + std::to_string(device.ordinal) + '\0' + device.name + '\0' +
         std::to_string(device.seen_by);
}

// A row that has its id.
template <class Row>
Row& RowFor(std::deque<Row>& table, std::vector<Row*>& vacant) {
  if (vacant.empty()) return table.emplace_back(Row{.id = std::ssize(table) + 1});
  Row& row = *vacant.back();
  vacant.pop_back();
  return row;
}

// Leaves `load` to be cleared. Rows that fill most of their room are not copied, and the others
// must not take it all with them.
Load TakeRows(Load& load) {
  Load taken{.settled = load.settled};
  const auto take = [&]<class Row>(Load::Table<Row>& rows) {
    auto& into = std::get<Load::Table<Row>>(taken.tables);
    if (2 * rows.size() <= rows.capacity()) {
      into = rows;
    } else {
      into.reserve(rows.capacity());
      into.swap(rows);
    }
  };
  std::apply([&](auto&... each) { (take(each), ...); }, load.tables);
  return taken;
}

}  // namespace

Builder::Builder(Catalog& catalog, Consumer& consumer, std::optional<Allowance> allowance)
    : catalog_(catalog),
      consumer_(consumer),
      allowance_(allowance),
      relay_(consumer.MayRunAside() ? std::make_unique<Relay>(consumer) : nullptr) {}

Run& Builder::AddRun(const std::string& path) {
  AwaitConsumer();
  return catalog_.runs.emplace_back(
      Run{.id = std::ssize(catalog_.runs) + 1, .path = ValidUtf8(path)});
}

Process& Builder::AddProcess(const Run& run) {
  Process& row = RowFor(catalog_.processes, vacant_processes_);
  return row = {.id = row.id, .run = &run};
}

Device& Builder::AddDevice(Device device) {
  Device*& known = devices_[IdentityOf(device)];
  if (known == nullptr) {
    device.id = std::ssize(catalog_.devices) + 1;
    CompleteAttributes(device);
    known = &catalog_.devices.emplace_back(std::move(device));
  } else if (known->api == event::Api::kUnknown && device.api != event::Api::kUnknown &&
             known->multiprocessors == 0) {
    // A backend knows more of a GPU than the program that named it first.
    AwaitConsumer();
    device.id = known->id;
    CompleteAttributes(device);
    *known = std::move(device);
  }
  return *known;
}

Pool& Builder::AddPool(Pool pool) {
  Pool& row = RowFor(catalog_.pools, vacant_pools_);
  pool.id = row.id;
  return row = pool;
}

void Builder::Forget(const std::set<const Process*>& processes) {
  for (Note& note : catalog_.notes) {
    if (processes.contains(note.process)) note.process = nullptr;
  }
  std::erase_if(catalog_.memberships,
                [&](const Membership& row) { return processes.contains(row.process); });
  for (Pool& pool : catalog_.pools) {
    if (processes.contains(pool.process)) vacant_pools_.push_back(&(pool = {.id = pool.id}));
  }
  for (Process& row : catalog_.processes) {
    if (!processes.contains(&row)) continue;
    row = {.id = row.id, .run = row.run, .complete = true, .stage = Process::Stage::kVacant};
    vacant_processes_.push_back(&row);
  }
}

Duration Builder::AlignClock(Time time, uint64_t unix_ns) {
  constexpr uint64_t kLatest = uint64_t{1} << 62;
  const Duration epoch(static_cast<int64_t>(std::min(unix_ns, kLatest)) - ToNs(time));
  return catalog_.ShiftFrom(epoch);
}

void Builder::Settle(Time time) {
  pending_.settled = time;
  HandOn();
}

void Builder::Flush() {
  HandOn();
  AwaitConsumer();
}

void Builder::AwaitConsumer() {
  if (relay_) relay_->Await();
}

void Builder::HandOn() {
  relay_ ? relay_->Send(TakeRows(pending_)) : pending_.Deliver(consumer_);
  pending_.Clear();
}

}  // namespace gpurec::model
