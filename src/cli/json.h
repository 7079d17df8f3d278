#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

#include "cli/terminal.h"

namespace gpurec::cli {

using Json = nlohmann::ordered_json;

template <class T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json OrNull(std::string_view text) { return text.empty() ? Json() : Json(text); }

// In ASCII, so that it is as safe on a terminal as in a file.
inline std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

inline void PrintJson(const Json& json) { Print(Dump(json, 2) + "\n"); }

}  // namespace gpurec::cli
