#pragma once

#include <array>
#include <utility>
#include <vector>

#include "format/coding.h"
#include "format/time_column.h"

namespace gpurec::format {

// A trace holds something that a later gpurec marked as not safe to skip.
class NewerTrace : public Error {
 public:
  using Error::Error;
};

// Turns a chunk's payload back into events. Types and fields that this build does not know are
// passed over, and fields that the chunk lacks are zero.
// Threads: one at a time.
class Decoder {
 public:
  // Calls `visit(strand)` for each Strand and then `visit(event)` for each event in it. Text is
  // valid until the next Decode. Throws MalformedChunk or NewerTrace.
  template <class Visit>
  void Decode(ByteView payload, Visit&& visit) {
    Load(payload);
    Strand strand;
    while (!strands_.rest().empty()) {
      const uint64_t count = NextStrand(strand);
      visit(std::as_const(strand));
      for (uint64_t index = 0; index < count; ++index) {
        Table& table = NextTable();
        const auto deliver = [&](auto event) {
          Read(table, event);
          visit(std::as_const(event));
        };
        if (!event::Recorded::WithType(table.type, deliver) &&
            !event::Collected::WithType(table.type, deliver)) {
          ReadAny(table);
        }
      }
    }
  }

 private:
  struct Table {
    uint8_t type = 0;
    bool is_ours = false;  // Of a frequent type, with just the fields that this build knows.
    std::vector<Coding> codings;
    ColumnReader values;
    std::vector<TimeColumnReader> times;
    std::array<uint64_t, kMaxFields> numbers{};  // Of the latest event, as are the texts.
    std::array<std::string_view, kMaxFields> texts{};
  };

  using Frequent = event::List<event::Launch, event::CallEnd, event::Kernel, event::Call,
                               event::ZoneBegin, event::ZoneEnd>;

  template <class Event, class... Events>
  static constexpr bool IsIn(event::List<Events...> /*list*/) {
    return (std::is_same_v<Event, Events> || ...);
  }

  template <class Event>
  void Read(Table& table, Event& event) {
    if constexpr (IsIn<Event>(Frequent())) {
      if (table.is_ours) [[likely]] {
        ReadOurs(table, event);
        return;
      }
    }
    ReadAny(table);
    ForEachField(event, [&]<class Field>(size_t index, Field& field) {
      if constexpr (kCodingOf<Field> == Coding::kText) {
        field = table.texts[index];
      } else {
        field = FromNumber<Field>(table.numbers[index]);
      }
    });
  }

  void Load(ByteView payload);
  void LoadTable(ColumnReader& in);
  uint64_t NextStrand(Strand& strand);
  void ReadAny(Table& table);

  // Straight into the fields, with no branch on their codings.
  template <class Event>
  void ReadOurs(Table& table, Event& event);

  Table& NextTable() {
    const size_t position = by_type_[types_.GetAtMost(UINT8_MAX)];
    if (position == 0) throw MalformedChunk("an event type is not described");
    return tables_[position - 1];
  }

  Bytes expanded_;
  ColumnReader strands_;
  ColumnReader types_;
  std::vector<Table> tables_;
  std::array<uint16_t, 256> by_type_{};  // One more than the index in `tables_`.
  uint64_t previous_ns_ = 0;
};

}  // namespace gpurec::format
