#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace gpurec::recorder {

// One frame of a stack, before it has names.
struct RawFrame {
  const void* code = nullptr;  // Null in a native frame.
  uintptr_t instruction = 0;
};

// Reads the calling thread's own Python stack without the GIL. That is safe because nobody else
// changes the frames of a thread that is not running Python, and they keep their code alive.
// Ownership: never destroyed.
// Threads: any. May throw std::bad_alloc.
class Python {
 public:
  struct Layout;

  struct Line {
    std::string function;
    std::string file;
    uint32_t number = 0;
  };

  // Null if the process has no interpreter, or one that we cannot read; `refusal` then says so.
  static const Python* Find(std::string& refusal);

  // Advances when code that Describe has seen is freed, since its address may then be reused.
  static uint64_t Epoch();

  // Fills `frames` from the innermost outwards, and returns how many there are.
  size_t Walk(std::span<RawFrame> frames) const;

  // For a frame that is still on this thread's stack.
  Line Describe(const RawFrame& frame) const;

  // Somewhere in the interpreter's own binary.
  const void* address() const { return code_type_; }

 private:
  Python(const Layout& layout, char* code_type);

  std::string TextOf(const void* string) const;

  const Layout& layout_;
  char* code_type_;
  char* (*this_thread_)();
  int (*is_finalizing_)();
  int (*line_at_)(const void* code, int offset);
  ssize_t (*length_of_)(const void* string);
  uint32_t (*character_at_)(const void* string, ssize_t index);
};

}  // namespace gpurec::recorder
