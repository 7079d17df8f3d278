#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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

// A name in at most `width` characters. That of a C++ function loses its parameters, namespaces and
// lambdas, and then the template arguments that say least. Any other loses words from its middle.
std::string ShortName(std::string_view name, size_t width);

// ShortName for the rows of one table. Where different names would read alike, each shows what sets
// it apart, or else a number. Given 8 characters or more, they then all differ.
std::vector<std::string> ShortNames(std::span<const std::string_view> names, size_t width);

// What people read in place of a name that the trace lacks.
constexpr const char* kNoName = "(no name)";

inline std::string ShortName(const Name* name, size_t width) {
  return name != nullptr ? ShortName(name->text, width) : kNoName;
}

}  // namespace gpurec::model
