#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "base/flat_map.h"
#include "read/model/rows.h"

namespace gpurec::model {

// One Name for each distinct text, demangled and made valid UTF-8.
// Ownership: owns the names, which never move.
class Names {
 public:
  const Name* Intern(std::string_view raw);

  // About what they take.
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
  std::deque<Name> names_;
  FlatMap<std::string_view, const Name*> by_text_;
};

// `name` itself unless it is a mangled C++ name of a reasonable size.
std::string Demangle(std::string_view name);

// A C++ function's name without its parameters, namespaces and lambdas, and with as many levels of
// template arguments as fit in `width` characters. Other names are only cut to fit.
std::string ShortName(std::string_view name, size_t width);

// What people read in place of a name that the trace lacks.
constexpr const char* kNoName = "(no name)";

inline std::string ShortName(const Name* name, size_t width) {
  return name != nullptr ? ShortName(name->text, width) : kNoName;
}

}  // namespace gpurec::model
