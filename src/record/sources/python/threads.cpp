#include "record/sources/python/threads.h"

#include <ranges>

#include "record/sources/python/lifetimes.h"
#include "record/sources/python/objects.h"

namespace gpurec::python {
namespace {

constexpr int kPreviousThread = 0;
constexpr int kNextThread = 8;
constexpr int kThreadInterpreter = 16;

constexpr int kGilHolder = 8;
constexpr int kGilLocked = 16;
constexpr size_t kGilBytes = 32 + (2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)));

// A generator, a coroutine, or both at once.
constexpr int kSuspends = 0x20 | 0x80 | 0x200;

}  // namespace

uint64_t Threads::Epoch() const { return lifetimes::sampled_code_freed; }

Threads::Thread Threads::ThreadAt(const char* state, Peeker& peeker) const {
  const int id_offset = layout_.thread_handle + int{sizeof(uint64_t)};
  return {.state = state,
          .handle = peeker.Read<uint64_t>(state, layout_.thread_handle),
          .id = layout_.series > 10 ? peeker.Read<uint32_t>(state, id_offset) : 0};
}

// Empty if the chain was broken under us.
std::optional<size_t> Threads::WalkOnce(const Thread& thread, Peeker& peeker,
                                        std::span<Frame> frames) const {
  peeker.Forget();
  if (thread.state == nullptr || ThreadAt(thread.state, peeker).handle != thread.handle) return 0;
  size_t count = 0;
  size_t passed = 0;
  const char* innermost = peeker.Read(thread.state, layout_.thread_frame);
  if (layout_.held_frame >= 0) innermost = peeker.Read(innermost, layout_.held_frame);
  ForEachFrame(layout_, peeker, innermost, [&](const char* /*frame*/, Frame place) {
    if (place.code != nullptr) frames[count++] = place;
    return count < frames.size() && ++passed < 2 * frames.size();
  });
  if (count == 0 || count == frames.size()) return count;
  // A frame that has just yielded no longer leads to its caller.
  const char* outermost = frames[count - 1].code;
  const bool is_whole = peeker.Read(outermost, kObjectType) == code_type_ &&
                        (peeker.Read<int>(outermost, layout_.code_flags) & kSuspends) == 0;
  return is_whole ? std::optional(count) : std::nullopt;
}

// Code that a second walk still finds was alive when we began to watch it, so its end will be seen.
size_t Threads::Walk(const Thread& thread, Peeker& peeker, std::span<Frame> frames) const {
  constexpr int kMostTries = 12;
  std::vector<Frame> watched;
  for (int tries = 0; tries < kMostTries; ++tries) {
    const std::optional<size_t> count = WalkOnce(thread, peeker, frames);
    if (count == 0) return 0;
    if (!count) continue;
    const auto outwards_in = frames.first(*count) | std::views::reverse;
    const auto same = static_cast<size_t>(
        std::ranges::mismatch(outwards_in, watched, {}, &Frame::code, &Frame::code).in2 -
        watched.begin());
    if (same > 0) {
      std::shift_left(frames.begin(), frames.begin() + static_cast<ptrdiff_t>(*count),
                      static_cast<ptrdiff_t>(*count - same));
      return same;
    }
    watched.assign(outwards_in.begin(), outwards_in.end());
    for (const Frame& frame : watched) lifetimes::WatchSampledCode(frame.code);
  }
  return 0;
}

std::optional<Interpreter::Line> Threads::Describe(const Frame& frame, Peeker& peeker) const {
  return Objects(layout_, peeker).LineOf(frame, code_type_);
}

Threads::Lock Threads::ReadLock(Peeker& peeker) const {
  if (runtime_ == nullptr) return {};
  peeker.Forget();
  const char* interpreter = main_interpreter_();
  const char* gil = layout_.runtime_gil >= 0 ? runtime_ + layout_.runtime_gil
                                             : peeker.Read(interpreter, layout_.interpreter_gil);
  const char* holder = peeker.Read(gil, kGilHolder);
  if (holder == nullptr) return {};
  Lock lock{.start = std::bit_cast<uintptr_t>(gil),
            .end = std::bit_cast<uintptr_t>(gil) + kGilBytes};
  if (peeker.Read(holder, kThreadInterpreter) != interpreter) return lock;
  lock.holder = ThreadAt(holder, peeker);
  lock.held = peeker.Read<int>(gil, kGilLocked) == 1;
  const ptrdiff_t collecting =
      layout_.debug_gc < 0 ? layout_.interpreter_collecting
                           : OwnMemory::Read<ptrdiff_t>(runtime_, layout_.debug_gc) +
                                 OwnMemory::Read<ptrdiff_t>(runtime_, layout_.debug_collecting);
  lock.collecting = lock.held && peeker.Read<int>(interpreter, collecting) == 1;
  return lock;
}

std::vector<Threads::Thread> Threads::ThreadsBeside(const Thread& thread, Peeker& peeker,
                                                    size_t most) const {
  peeker.Forget();
  const char* interpreter = peeker.Read(thread.state, kThreadInterpreter);
  if (interpreter == nullptr || ThreadAt(thread.state, peeker).handle != thread.handle) return {};
  std::vector<Thread> threads{thread};
  for (const int way : {kNextThread, kPreviousThread}) {
    for (const char* state = peeker.Read(thread.state, way);
         threads.size() < most && peeker.Read(state, kThreadInterpreter) == interpreter;
         state = peeker.Read(state, way)) {
      threads.push_back(ThreadAt(state, peeker));
    }
  }
  return threads;
}

}  // namespace gpurec::python
