#pragma once

#include <algorithm>
#include <concepts>
#include <type_traits>

#include "read/model/enum_names.h"
#include "read/model/tables/tables.h"

// What the files that define tables make their columns with.
namespace gpurec::model::cells {

using Integer = std::optional<int64_t>;

Integer ToInteger(std::integral auto value) {
  if constexpr (std::is_same_v<decltype(value), uint64_t>) {
    return static_cast<int64_t>(std::min<uint64_t>(value, INT64_MAX));
  } else {
    return value;
  }
}
inline Integer ToInteger(Time time) { return ToNs(time); }
inline Integer ToInteger(Duration duration) { return duration.count(); }
template <class T>
Integer ToInteger(const std::optional<T>& value) {
  return value ? ToInteger(*value) : std::nullopt;
}
template <class Row>
Integer ToInteger(const Row* row) {
  return row != nullptr ? Integer(row->id) : std::nullopt;
}

template <class T>
std::optional<T> If(bool known, T value) {
  return known ? std::optional(value) : std::nullopt;
}

// For the values in which zero stands for unknown.
template <class T>
Integer NonZero(T value) {
  return value != T{} ? ToInteger(static_cast<uint64_t>(value)) : std::nullopt;
}

inline std::string_view TextOf(const Name* name) {
  return name != nullptr ? name->text : std::string_view();
}

inline std::string_view EndingOf(const std::optional<Ending>& ending) {
  return ending ? ToString(ending->kind) : std::string_view();
}

inline std::optional<int> CodeOf(const std::optional<Ending>& ending) {
  return ending ? ending->code : std::nullopt;
}

Value IntegerValue(const auto& value) {
  const Integer integer = ToInteger(value);
  return integer ? Value(*integer) : Null();
}

inline Value RealValue(std::optional<double> value) { return value ? Value(*value) : Null(); }

inline Value TextValue(std::string_view text) { return text.empty() ? Value() : text; }

inline std::string_view TextOf(const Module* module) {
  return TextOf(module != nullptr ? module->name : nullptr);
}

inline const Site& OwnSite(const Path* path) {
  static constexpr Site kNone;
  return path != nullptr && path->own != nullptr ? path->own->site : kNone;
}

}  // namespace gpurec::model::cells

// clang-format off
// Each takes the column's name and an expression over the row `r`.
#define INTEGER(name, ...) \
  {name, ColumnType::kInteger, [](const auto& r) { return IntegerValue(__VA_ARGS__); }}
#define REAL(name, ...) {name, ColumnType::kReal, [](const auto& r) { return RealValue(__VA_ARGS__); }}
#define TEXT(name, ...) {name, ColumnType::kText, [](const auto& r) { return TextValue(__VA_ARGS__); }}

#define ORIGIN_COLUMNS \
  INTEGER("zone_id", NonZero(r.origin.zone)), \
  INTEGER("stack_id", r.origin.stack), \
  TEXT("own_file", TextOf(OwnSite(r.origin.stack).file)), \
  INTEGER("own_line", NonZero(OwnSite(r.origin.stack).line)), \
  INTEGER("inherited", r.origin.inherited)
// clang-format on
