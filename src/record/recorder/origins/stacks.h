#pragma once

#include <array>
#include <optional>

#include "record/recorder/memo.h"
#include "record/recorder/origins/interpreter.h"
#include "record/recorder/origins/unwinder.h"
#include "record/recorder/site_text.h"

namespace gpurec::recorder {

inline uint64_t KeyOf(uint64_t seed, uintptr_t call) { return Mix(seed, call); }
inline uint64_t KeyOf(uint64_t seed, const Interpreter::Frame& frame) {
  return Mix(seed, frame.Word());
}

// The library and the offset of a native frame. Empty for one that stacks leave out.
std::optional<Interpreter::Line> Locate(uintptr_t address);

// Borrows the line's text.
inline SiteText SiteOf(const Interpreter::Line& line, event::SiteKind kind) {
  return {.function = line.function, .file = line.file, .line = line.number, .kind = kind};
}

// Gives ids to one thread's stacks and nests of zones. One that it has seen costs a walk over the
// frames and one look-up.
// Threads: the owning thread only. May throw std::bad_alloc.
class Stacks {
 public:
  // Of each kind of frame. A deeper stack keeps its inner frames, under a mark of the cut.
  static constexpr size_t kMaxDepth = 256;

  // Each adds to `outer`, and returns that if there is nothing to add.
  event::PathId Extend(event::PathId outer, event::SiteId site);
  event::PathId AddInterpretedFrames(event::PathId outer, const Interpreter& interpreter);

  // Under interpreted frames it stops at the interpreter, whose part they tell better.
  event::PathId AddNativeFrames(event::PathId outer, const Interpreter* interpreter);

 private:
  event::PathId AddModule(event::PathId stack, const Interpreter& interpreter);

  template <class Frame, class Describe>
  event::PathId Intern(event::PathId outer, std::span<Frame> frames, uint64_t seed,
                       Describe describe);

  Memo<event::PathId> stacks_;
  Interpreter::Trail trail_;
  Memo<event::PathId> paths_;
  Memo<event::SiteId> sites_;
  std::optional<Unwinder> unwinder_;
  std::optional<LoadedObject> interpreter_binary_;
  std::array<uintptr_t, kMaxDepth + 1> calls_;
  std::array<Interpreter::Frame, kMaxDepth + 1> frames_;
};

}  // namespace gpurec::recorder
