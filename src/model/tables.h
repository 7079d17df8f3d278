#pragma once

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "model/catalog.h"

// The model as named columns, for SQL and every export. docs/tables.md describes them.
namespace gpurec::model {

using Null = std::monostate;
using Value = std::variant<Null, int64_t, std::string_view>;  // Text lives in the row or Catalog.

enum class ColumnType : uint8_t { kInteger, kText };

template <class Row>
struct Table {
  struct Column {
    std::string_view name;
    ColumnType type;
    Value (*get)(const Row&);
  };

  std::string_view name;
  std::vector<Column> columns;
};

template <class Row>
const Table<Row>& TableOf();

template <>
const Table<Run>& TableOf();
template <>
const Table<Process>& TableOf();
template <>
const Table<UntracedProcess>& TableOf();
template <>
const Table<Device>& TableOf();
template <>
const Table<GpuOp>& TableOf();
template <>
const Table<Call>& TableOf();
template <>
const Table<Loss>& TableOf();
template <>
const Table<Note>& TableOf();

// Calls `visit(rows)` for each table that a Catalog holds.
template <class Visit>
void ForEachSmallTable(const Catalog& catalog, Visit&& visit) {
  visit(catalog.runs);
  visit(catalog.processes);
  visit(catalog.untraced);
  visit(catalog.devices);
  visit(catalog.losses);
  visit(catalog.notes);
}

}  // namespace gpurec::model
