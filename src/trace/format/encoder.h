#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "trace/format/chunk.h"
#include "trace/format/coding.h"
#include "trace/format/time_column.h"

namespace gpurec::format {

// Turns a series of events into a chunk. Times go into a column each, since they are noise; the
// other fields of a type stay side by side, since they repeat together.
// Threads: one at a time.
class Encoder {
 public:
  // The events that follow belong to `strand`. Until this is called they belong to a blank one.
  [[gnu::noinline]] void Add(const Strand& strand);

  template <class Event>
  [[gnu::flatten, gnu::noinline]] void Add(const Event& event) {
    Table& table = TableFor(event);
    if (strands_.empty()) [[unlikely]] {
      Add(Strand());
    }
    ++strands_.back().count;
    types_.Put(Event::kType);
    size_t most = 0;
    ForEachField(event, [&]<class Field>(size_t, const Field& field) {
      most += kLongestNumber;
      if constexpr (kCodingOf<Field> == Coding::kText) most += field.size();
    });
    table.values.PutUpTo(most, [&](ColumnCursor& values) { PutFields(event, table, values); });
  }

  bool empty() const { return strands_.empty(); }

  // True long before the limit on a chunk, so it is enough to ask between ring blocks.
  bool IsFull() const;

  // Leaves the encoder empty.
  Chunk Finish(ChunkType type, uint32_t process);

 private:
  struct Table {
    uint8_t type = 0;
    std::vector<Coding> codings;
    std::vector<uint64_t> previous;
    ColumnWriter values;
    std::vector<TimeColumnWriter> times;

    size_t size() const;
  };

  struct CountedStrand {
    Strand strand;
    uint64_t count = 0;
  };

  template <class Event>
  Table& TableFor(const Event& event) {
    if (by_type_[Event::kType] == nullptr) [[unlikely]] {
      Describe(event);
    }
    return *by_type_[Event::kType];
  }

  template <class Event>
  [[gnu::noinline, gnu::cold]] void Describe(const Event& event) {
    std::vector<Coding> codings;
    ForEachField(event,
                 [&]<class Field>(size_t, const Field&) { codings.push_back(kCodingOf<Field>); });
    AddTable(Event::kType, std::move(codings));
  }

  template <class Event>
  void PutFields(const Event& event, Table& table, ColumnCursor& values) {
    TimeColumnWriter* times = table.times.data();
    uint64_t* previous = table.previous.data();
    ForEachField(event, [&]<class Field>(size_t index, const Field& field) {
      if constexpr (kCodingOf<Field> == Coding::kText) {
        values.Put({reinterpret_cast<const uint8_t*>(field.data()), field.size()});
      } else if constexpr (kCodingOf<Field> == Coding::kTime) {
        PutTime(*times++, ToNumber(field));
      } else if constexpr (kCodingOf<Field> == Coding::kDelta) {
        values.Put(ZigZag(ToNumber(field) - std::exchange(previous[index], ToNumber(field))));
      } else {
        values.Put(ToNumber(field));
      }
    });
  }

  [[gnu::noinline]] void PutTime(TimeColumnWriter& column, uint64_t ns) {
    column.Put(ns - previous_ns_);
    previous_ns_ = ns;
    if (ns == 0) return;
    first_ns_ = std::min(first_ns_, ns);
    last_ns_ = std::max(last_ns_, ns);
  }

  void AddTable(uint8_t type, std::vector<Coding> codings);
  void PutStrands(ColumnWriter& out) const;

  std::vector<std::unique_ptr<Table>> tables_;
  std::array<Table*, 256> by_type_{};
  std::vector<CountedStrand> strands_;
  ColumnWriter types_;
  ColumnWriter packed_;
  uint64_t previous_ns_ = 0;
  uint64_t first_ns_ = UINT64_MAX;
  uint64_t last_ns_ = 0;
};

}  // namespace gpurec::format
