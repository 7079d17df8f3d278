#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace gpurec::recorder {

// Reads the calling thread's own Python stack without the GIL. That is safe because nobody else
// changes the frames of a thread that is not running Python, and they keep their code alive.
// Ownership: never destroyed.
// Threads: any. May throw std::bad_alloc.
class Python {
 public:
  struct Layout;

  // One frame of a stack, before it has names.
  struct Frame {
    const char* code = nullptr;
    ptrdiff_t offset = 0;  // In its instructions.

    uint64_t Word() const {
      return reinterpret_cast<uintptr_t>(code) ^ std::rotl(static_cast<uint64_t>(offset), 44);
    }
  };

  // Where a thread's frames lay when it last looked. The next are mostly in the same places, so all
  // can be fetched at once, and not each after the one that points to it.
  struct Trail {
    size_t length = 0;
    std::array<const char*, 64> frames;
  };

  struct Line {
    std::string function;
    std::string file;
    uint32_t number = 0;
  };

  // Null if the process has no interpreter, or one that we cannot read; `refusal` then says so.
  static const Python* Find(std::string& refusal);

  // Advances when code that Describe has seen is freed, since its address may then be reused.
  static uint64_t Epoch();

  // Mixes up to `depth` frames into `key`. Empty if the thread has none.
  std::optional<uint64_t> Fingerprint(uint64_t key, size_t depth, Trail& trail) const;

  // Fills `frames` from the innermost outwards, and returns how many there are.
  size_t Walk(std::span<Frame> frames) const;

  // For a frame that is still on this thread's stack. Empty if a traceback would leave it out.
  std::optional<Line> Describe(const Frame& frame) const;

  // Somewhere in the interpreter's own binary.
  const void* address() const { return code_type_; }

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

}  // namespace gpurec::recorder
