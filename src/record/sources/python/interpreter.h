#pragma once

#include <sys/types.h>

#include "record/recorder/origins/interpreter.h"

namespace gpurec::python {

// Reads the calling thread's own Python stack without the GIL. That is safe because nobody else
// changes the frames of a thread that is not running Python, and they keep their code alive.
// Ownership: never destroyed.
// Threads: any. May throw std::bad_alloc.
class Python final : public recorder::Interpreter {
 public:
  struct Layout;

  // Null if the process has no interpreter, or one that we cannot read; `refusal` then says so.
  static const Python* Find(std::string& refusal);

  std::optional<uint64_t> Fingerprint(uint64_t key, size_t depth, Trail& trail) const override;
  size_t Walk(std::span<Frame> frames) const override;
  std::optional<Line> Describe(const Frame& frame) const override;
  const void* address() const override { return code_type_; }

 private:
  Python(const Layout& layout, char* code_type);

  template <class Visit>
  size_t ForEachFrame(size_t depth, Trail& trail, Visit visit) const;
  std::string TextOf(const void* string) const;

  const Layout& layout_;
  char* code_type_;
  char* (*this_thread_)();
  int (*is_finalizing_)();
  int (*line_at_)(const void* code, int offset);
  ssize_t (*length_of_)(const void* string);
  uint32_t (*character_at_)(const void* string, ssize_t index);
};

}  // namespace gpurec::python
