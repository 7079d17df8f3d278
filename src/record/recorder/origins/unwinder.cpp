#include "record/recorder/origins/unwinder.h"

#include <pthread.h>
#include <unwind.h>

#include "base/loader.h"
#include "record/recorder/guest.h"

namespace gpurec::recorder {
namespace {

// Sanitizers do not know that other functions' frames may be read.
[[gnu::no_sanitize("address", "thread"), maybe_unused]] uintptr_t StackWord(uintptr_t address) {
  return *reinterpret_cast<const uintptr_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool EndsAt(uintptr_t address, const LoadedObject* stop) {
  return address == 0 || (stop != nullptr && stop->Holds(address));
}

struct FullWalk {
  std::span<uintptr_t> calls;
  const LoadedObject* stop;
  size_t count = 0;
  bool past_own_frame = false;
};

_Unwind_Reason_Code TakeFrame(_Unwind_Context* context, void* argument) {
  FullWalk& walk = *static_cast<FullWalk*>(argument);
  if (!std::exchange(walk.past_own_frame, true)) return _URC_NO_REASON;
  int exact = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &exact);
  if (EndsAt(address, walk.stop) || walk.count == walk.calls.size()) return _URC_END_OF_STACK;
  // A return address may belong to the line after the call.
  walk.calls[walk.count++] = address - uintptr_t{exact == 0};
  return _URC_NO_REASON;
}

}  // namespace

Unwinder::Unwinder() {
  const KeepErrno keep_errno;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* low = nullptr;
  if (size_t bytes = 0; pthread_attr_getstack(&attributes, &low, &bytes) == 0) {
    stack_low_ = reinterpret_cast<uintptr_t>(low);
    stack_high_ = stack_low_ + bytes;
  }
  pthread_attr_destroy(&attributes);
}

[[gnu::noinline]] std::optional<size_t> Unwinder::WalkQuickly(
    [[maybe_unused]] std::span<uintptr_t> calls, [[maybe_unused]] const LoadedObject* stop,
    [[maybe_unused]] uint64_t epoch) {
#ifdef __x86_64__
  using enum FrameRule::Kind;
  constexpr uintptr_t kWord = sizeof(uintptr_t);
  // Asking for its address gives this function a frame that starts with its caller's frame pointer.
  const auto own = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (own < stack_low_ || own >= stack_high_) return std::nullopt;
  uintptr_t frame_pointer = StackWord(own);
  uintptr_t stack_pointer = own + (2 * kWord);

  const uint64_t seed = Mix(0, epoch);
  size_t count = 0;
  while (count < calls.size()) {
    const uintptr_t return_address = StackWord(stack_pointer - kWord);
    if (EndsAt(return_address, stop)) break;
    const uintptr_t call = calls[count++] = return_address - 1;
    const FrameRule rule = rules_.Find(Mix(seed, call), [&] { return FrameRule::At(call); });
    if (rule.kind == kIntricate) return std::nullopt;
    // If the table is wrong, the runtime would follow it out of the stack.
    const std::optional<uintptr_t> caller = rule.Caller(stack_pointer, frame_pointer);
    if (!caller || *caller > stack_high_) break;
    if (rule.saved_frame_pointer != 0)
      frame_pointer = StackWord(*caller - rule.saved_frame_pointer);
    stack_pointer = *caller;
  }
  return count;
#else
  return std::nullopt;
#endif
}

[[gnu::noinline]] size_t Unwinder::WalkFully(std::span<uintptr_t> calls, const LoadedObject* stop) {
  FullWalk walk{.calls = calls, .stop = stop};
  const NoFork no_fork;
  _Unwind_Backtrace(TakeFrame, &walk);
  return walk.count;
}

}  // namespace gpurec::recorder
