#include "read/model/tables/cells.h"

namespace gpurec::model {
namespace {

using namespace cells;

template <class Row, auto kMember>
Table<Row>::Column ColumnFor(std::string_view name) {
  using Field = std::remove_cvref_t<decltype(Row().*kMember)>;
  if constexpr (std::is_same_v<Field, event::DeviceId>) {
    return INTEGER(name, r.device);
  } else if constexpr (std::is_same_v<Field, event::NameId>) {
    return TEXT(name, TextOf(r.name));
  } else if constexpr (std::is_same_v<Field, Time> ||
                       (std::is_integral_v<Field> && requires { Row::kKnowsZero; })) {
    return INTEGER(name, r.*kMember);
  } else if constexpr (std::is_enum_v<Field>) {
    return TEXT(name, ToString(r.*kMember));
  } else if constexpr (std::is_same_v<Field, double>) {
    return REAL(name, r.*kMember);
  } else {
    return INTEGER(name, If(r.*kMember != 0, r.*kMember));
  }
}

// Who took it and of which device come first, and then its other fields in their order.
template <class Event, auto... kMembers>
Table<Sampled<Event>> TableFor(event::Fields<kMembers...> /*stored*/) {
  static_assert(Event::kColumns.size() == sizeof...(kMembers), "name a column for each field");
  using Row = Sampled<Event>;
  auto name = Event::kColumns.begin();
  Table<Row> table{Event::kTable, {ColumnFor<Row, kMembers>(*name++)...}};
  std::ranges::stable_partition(table.columns,
                                [](const auto& column) { return column.name == "device_id"; });
  if (event::Recorded::kHas<Event>) {
    table.columns.insert(table.columns.begin(), INTEGER("process_id", r.process));
  }
  return table;
}

}  // namespace

template <class... Samples>
std::tuple<Table<Sampled<Samples>>...> TablesOf(event::List<Samples...> /*samples*/) {
  return {TableFor<Samples>(typename Samples::Stored())...};
}

const SampleTables& AllSampleTables() {
  static const SampleTables tables = TablesOf(event::All::Samples());
  return tables;
}

}  // namespace gpurec::model
