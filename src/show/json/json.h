#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

#include "base/units.h"

namespace gpurec::report {

using Json = nlohmann::ordered_json;

template <class T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json NsOrNull(std::optional<Duration> time) { return time ? Json(time->count()) : Json(); }

inline Json OrNull(std::string_view text) { return text.empty() ? Json() : Json(text); }

// In ASCII, so that it is as safe on a terminal as in a file.
inline std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

template <class Rows, class ToJson>
Json ArrayOf(const Rows& rows, ToJson to_json) {
  Json array = Json::array();
  for (const auto& row : rows) array.push_back(to_json(row));
  return array;
}

}  // namespace gpurec::report
