#pragma once

#include "record/recorder/origins/onlooker.h"
#include "record/sources/python/layout.h"

namespace gpurec::python {

// Reads CPython's threads, its GIL and its collector from outside. Only the main interpreter's GIL
// is known.
// Ownership: borrows all that it is given.
class Threads final : public recorder::Onlooker {
 public:
  using Thread = recorder::Interpreter::Thread;
  using Frame = recorder::Interpreter::Frame;

  // `runtime` may be null, and then no lock is seen.
  Threads(const Layout& layout, const char* code_type, const char* runtime,
          const char* (*main_interpreter)())
      : layout_(layout),
        code_type_(code_type),
        runtime_(runtime),
        main_interpreter_(main_interpreter) {}

  uint64_t Epoch() const override;
  size_t Walk(const Thread& thread, recorder::Peeker& peeker,
              std::span<Frame> frames) const override;
  std::optional<recorder::Interpreter::Line> Describe(const Frame& frame,
                                                      recorder::Peeker& peeker) const override;
  Lock ReadLock(recorder::Peeker& peeker) const override;
  std::vector<Thread> ThreadsBeside(const Thread& thread, recorder::Peeker& peeker,
                                    size_t most) const override;

 private:
  Thread ThreadAt(const char* state, recorder::Peeker& peeker) const;
  std::optional<size_t> WalkOnce(const Thread& thread, recorder::Peeker& peeker,
                                 std::span<Frame> frames) const;

  const Layout& layout_;
  const char* code_type_;
  const char* runtime_;
  const char* (*main_interpreter_)();
};

}  // namespace gpurec::python
