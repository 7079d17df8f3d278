#pragma once

#include <vector>

#include "record/recorder/origins/interpreter.h"
#include "record/recorder/origins/peeker.h"

namespace gpurec::recorder {

// Reads an interpreter's other threads while they run, or end. It takes none of their locks.
// Ownership: never destroyed.
// Threads: any. May throw std::bad_alloc.
class Onlooker {
 public:
  // The lock under which one thread at a time runs interpreted code.
  struct Lock {
    uintptr_t start = 0;  // A thread that waits for it sleeps on a word between these two.
    uintptr_t end = 0;
    Interpreter::Thread holder;  // Or the last one, unless it is `held`.
    bool held = false;
    bool collecting = false;  // The holder collects garbage.
  };

  Onlooker(const Onlooker&) = delete;
  Onlooker& operator=(const Onlooker&) = delete;

  // Changes when code that Walk has given is freed, since its address may then be reused.
  virtual uint64_t Epoch() const = 0;

  // As the Interpreter's, but it leaves out the inner frames that change meanwhile.
  virtual size_t Walk(const Interpreter::Thread& thread, Peeker& peeker,
                      std::span<Interpreter::Frame> frames) const = 0;

  // True only if the epoch is still what it was before the walk.
  virtual std::optional<Interpreter::Line> Describe(const Interpreter::Frame& frame,
                                                    Peeker& peeker) const = 0;

  virtual Lock ReadLock(Peeker& peeker) const = 0;

  // Up to `most` of the threads of the same interpreter, with this one.
  virtual std::vector<Interpreter::Thread> ThreadsBeside(const Interpreter::Thread& thread,
                                                         Peeker& peeker, size_t most) const = 0;

 protected:
  Onlooker() = default;
  ~Onlooker() = default;
};

}  // namespace gpurec::recorder
