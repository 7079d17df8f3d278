// A copy engine, which takes SDMA commands. Each starts with a word whose low byte is its kind.

#include <algorithm>
#include <cstring>

#include "stand_ins/kfd/gpu.h"

namespace kfd {
namespace {

enum class Command : uint8_t {
  kNothing = 0,
  kCopy = 1,
  kStore = 5,
  kInterrupt = 6,
  kPoll = 8,
  kAdd = 10,
  kTimestamp = 13,
};

class CopyEngine final : public Engine {
 public:
  explicit CopyEngine(const kfd_ioctl_create_queue_args& queue) : queue_(queue) {}

  bool Step() override {
    auto* read = At<uint64_t>(queue_.read_pointer_address);
    if (*read == __atomic_load_n(At<uint64_t>(queue_.write_pointer_address), __ATOMIC_ACQUIRE)) {
      return false;
    }
    const size_t words = Run(At<uint32_t>(queue_.ring_base_address + (*read % queue_.ring_size)));
    __atomic_add_fetch(read, words * sizeof(uint32_t), __ATOMIC_RELEASE);
    return words != 0;
  }

 private:
  // The command's length in words, or 0 if it must wait.
  static size_t Run(const uint32_t* word) {
    const auto wide = [&](size_t at) { return word[at] | (uint64_t{word[at + 1]} << 32); };
    switch (static_cast<Command>(word[0])) {
      case Command::kNothing: return 1 + (word[0] >> 16);
      case Command::kCopy:
        if ((word[0] & 0xff00) != 0) Unsupported("a copy that is not linear", word[0]);
        std::memmove(At<void>(wide(5)), At<void>(wide(3)), word[1] + 1);
        Log("copy", "-", word[1] + 1);
        return 7;
      case Command::kStore:
        __atomic_store_n(At<uint32_t>(wide(1)), word[3], __ATOMIC_RELEASE);
        return 4;
      case Command::kInterrupt: RaiseEvent(word[1]); return 2;
      case Command::kPoll: {
        const bool of_memory = (word[0] >> 31) != 0;  // Or it flushes a cache.
        return of_memory && __atomic_load_n(At<uint32_t>(wide(1)), __ATOMIC_ACQUIRE) != word[3] ? 0
                                                                                                : 6;
      }
      case Command::kAdd:
        __atomic_add_fetch(At<uint64_t>(wide(1)), wide(3), __ATOMIC_RELEASE);
        return 8;
      case Command::kTimestamp: *At<uint64_t>(wide(1)) = Now().count(); return 3;
    }
    Unsupported("a command of a copy engine", word[0]);
  }

  kfd_ioctl_create_queue_args queue_;
};

}  // namespace

std::unique_ptr<Engine> MakeCopyEngine(const kfd_ioctl_create_queue_args& queue) {
  return std::make_unique<CopyEngine>(queue);
}

}  // namespace kfd
