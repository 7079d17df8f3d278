#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gpurec::recorder {

class Onlooker;

// Reads the calling thread's own stack in an interpreted language. A source supplies it.
// Ownership: never destroyed.
// Threads: any. May throw std::bad_alloc.
class Interpreter {
 public:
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

  // A part of a model.
  struct Module {
    std::string path;  // From the model down, as in "layers.3.mlp".
    std::string type;
    std::string model;  // The type of that.
  };

  struct Thread {
    const char* state = nullptr;  // The interpreter's own, which may since have been freed.
    uint64_t handle = 0;          // Its pthread_t.
    uint32_t id = 0;              // The kernel's, if the interpreter keeps it.
  };

  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  // Advances when code or a module that has been given a name is freed, since its address may then
  // be reused.
  static inline constinit std::atomic<uint64_t> epoch = 0;

  // Mixes up to `depth` frames into `key`, with the modules that they run. Empty if the thread has
  // none.
  virtual std::optional<uint64_t> Fingerprint(uint64_t key, size_t depth, Trail& trail) const = 0;

  // Fills `frames` from the innermost outwards, and returns how many there are.
  virtual size_t Walk(std::span<Frame> frames) const = 0;

  // For a frame that is still on this thread's stack. Empty if a traceback would leave it out.
  virtual std::optional<Line> Describe(const Frame& frame) const = 0;

  // Those whose calls are under way, the innermost last. The frames must have been described.
  virtual std::vector<Module> CalledModules() const = 0;

  virtual Thread ThisThread() const = 0;
  virtual const Onlooker& onlooker() const = 0;

  // Somewhere in the interpreter's own binary.
  virtual const void* address() const = 0;

 protected:
  Interpreter() = default;
  ~Interpreter() = default;
};

}  // namespace gpurec::recorder
