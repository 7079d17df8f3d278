#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/sources/python/frames.h"

namespace gpurec::python {

// Reads CPython's objects without the GIL. Its own functions would allocate, or trust what they
// find, and these take any bytes.
// Ownership: borrows both.
// Threads: as the peeker. May throw std::bad_alloc.
class Objects {
 public:
  struct Item {
    const char* key = nullptr;
    const char* value = nullptr;
  };

  Objects(const Layout& layout, Peeker& peeker) : layout_(layout), peeker_(peeker) {}

  // Empty if it has no code of `code_type`, or a traceback would leave it out.
  std::optional<Interpreter::Line> LineOf(const Interpreter::Frame& frame, const char* code_type);

  std::string TextOf(const char* string);
  std::string TypeNameOf(const char* object);

  // In the order of insertion. Empty for anything but a dict.
  std::vector<Item> ItemsOf(const char* dict);

  // The object's __dict__, if that has ever been asked for.
  const char* AttributesOf(const char* object);

 private:
  std::string BytesAt(const char* start, size_t count);
  uint64_t FlagsOfType(const char* object);

  const Layout& layout_;
  Peeker& peeker_;
};

}  // namespace gpurec::python
