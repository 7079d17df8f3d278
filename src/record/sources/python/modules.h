#pragma once

#include <mutex>
#include <span>
#include <unordered_map>

#include "record/sources/python/objects.h"

namespace gpurec::python {

// Gives PyTorch's modules the names that named_modules() would. A module does not know its name,
// so it is looked for among the children of those that are further out on the stack.
// Threads: any. May throw std::bad_alloc.
class Modules {
 public:
  // The first argument of a frame, which may be anything.
  struct Subject {
    const char* object = nullptr;
    bool called = false;  // It is a module, and the frame is its call.
  };

  // Whether every call of a module has a frame of this code.
  static bool IsTheCall(const Interpreter::Line& line);

  explicit Modules(const Layout& layout) : layout_(layout) {}

  // Of those that are called, the innermost last. A stack's subjects go from that one outwards.
  std::vector<Interpreter::Module> Name(std::span<const Subject> subjects);

 private:
  class Search;

  struct Known {
    const char* holder = nullptr;
    Interpreter::Module name;
  };

  const Layout& layout_;
  std::mutex mutex_;  // Never waited for, since its holder may not have come through a fork.
  uint64_t epoch_ = 0;
  std::unordered_map<const char*, Known> known_;
};

}  // namespace gpurec::python
