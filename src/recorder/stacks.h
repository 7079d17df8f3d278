#pragma once

#include <array>

#include "event/values.h"
#include "recorder/memo.h"
#include "recorder/python.h"

namespace gpurec::recorder {

// Gives ids to one thread's stacks and nests of zones. One that it has seen costs a walk over the
// frames and no lock.
// Threads: the owning thread only. May throw std::bad_alloc.
class Stacks {
 public:
  // Of each kind of frame. A deeper stack keeps its inner frames, under a mark of the cut.
  static constexpr size_t kMaxDepth = 256;

  // Each adds to `outer`, and returns that if there is nothing to add.
  event::PathId Extend(event::PathId outer, event::SiteId site);
  event::PathId AddPythonFrames(event::PathId outer, const Python& python);

  // Stops at the interpreter, if there is one, whose part the Python frames tell better.
  event::PathId AddNativeFrames(event::PathId outer, const Python* python);

 private:
  template <class Describe>
  event::PathId Intern(event::PathId outer, size_t count, uint64_t epoch, Describe describe);

  std::array<RawFrame, kMaxDepth + 1> frames_;
  Memo<event::PathId> stacks_;
  Memo<event::SiteId> sites_;
  Memo<event::PathId> paths_;
};

}  // namespace gpurec::recorder
