#include "record/counters/set.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace gpurec::counters {
namespace {

using event::CounterSection;
using event::Section;

[[noreturn]] void ThrowFull() {
  throw Error("the ring stayed full; pass a larger --ring-size, and check the output's disk");
}

void Append(Output& output, const Event& event) {
  if (!output.Append(event)) ThrowFull();
}

uint64_t CounterAt(const Bytes& counters, size_t index) {
  uint64_t value = 0;
  std::memcpy(&value, &counters[index * sizeof(value)], sizeof(value));
  return value;
}

// A counter goes down only if the program has reset it.
uint64_t Gain(uint64_t now, uint64_t before) { return now >= before ? now - before : now; }

}  // namespace

Set::Set(const Table& table, const Layout& layout, const Fetch& fetch)
    : identity_(Identify(table, layout)),
      layout_(layout),
      functions_(ReadFunctions(layout, fetch)),
      written_(layout.counters.size() / sizeof(uint64_t)) {}

void Set::Describe(event::CounterSetId id, uint64_t epoch, const Table& table, const Fetch& fetch,
                   Output& output) {
  const auto has_full = [](const Function& one) { return one.first_full != Function::kNoFull; };
  event::CounterSet set{.version = layout_.version,
                        .id = id,
                        .device = table.device,
                        .architecture = output.Intern(table.architecture),
                        .functions = static_cast<uint32_t>(functions_.size()),
                        .has_full = std::ranges::all_of(functions_, has_full) ? 1U : 0U};
  if (set.architecture == event::NameId::kNone && !table.architecture.empty()) ThrowFull();

  const auto write = [&](Section section, std::string_view bytes) {
    set.section_bytes += bytes.size();
    for (size_t at = 0; at < bytes.size(); at += CounterSection::kMaxPieceBytes) {
      Append(output, CounterSection{id, section, bytes.substr(at, CounterSection::kMaxPieceBytes)});
    }
  };
  const auto copy = [&](Section section, Range range) {
    const Bytes bytes = fetch(range);
    write(section, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  copy(Section::kNames, layout_.names);
  if (table.coverage) {
    write(Section::kFiles, table.coverage->files);
    write(Section::kRegions, table.coverage->regions);
  } else {
    copy(Section::kFiles, layout_.files);
    copy(Section::kRegions, layout_.regions);
  }
  for (const Function& function : functions_) {
    Append(output, event::CounterFunction{.name_hash = function.name_hash,
                                          .hash = function.hash,
                                          .set = id,
                                          .first = function.first,
                                          .count = function.count});
  }
  Append(output, set);
  id_ = id;
  epoch_ = epoch;
}

void Set::WriteGains(const Fetch& fetch, Output& output) {
  // In this order, a kernel that is running cannot make a part larger than its whole.
  const Bytes full = fetch(layout_.full);
  const Bytes counts = fetch(layout_.counters);
  const Time time = output.Now();
  for (const Function& function : functions_) {
    for (uint32_t offset = 0; offset < function.count; ++offset) {
      const uint32_t index = function.first + offset;
      Written now{.count = CounterAt(counts, index)};
      if (function.first_full != Function::kNoFull) {
        now.full = CounterAt(full, function.first_full + offset);
      }
      if (layout_.disjoint) now.count += now.full;
      Written& before = written_[index];
      const event::CounterGain gain{.time = time,
                                    .count = Gain(now.count, before.count),
                                    .full = Gain(now.full, before.full),
                                    .set = id_,
                                    .index = index};
      if (gain.count != 0 || gain.full != 0) Append(output, gain);
      before = now;
    }
  }
}

}  // namespace gpurec::counters
