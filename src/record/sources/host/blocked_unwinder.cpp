#include "record/sources/host/blocked_unwinder.h"

namespace gpurec::host {
namespace {

using recorder::FrameRule;
using recorder::LoadedObject;

constexpr uintptr_t kWordBytes = sizeof(uintptr_t);

// Its tables may be unmapped at any time, since the address may be stale.
template <class Result>
Result FromTables(Result (*read)(uintptr_t), uintptr_t address) {
  Result result{};
  LoadedObject::KeepLoaded([&] { result = read(address); });
  return result;
}

}  // namespace

size_t BlockedUnwinder::Walk([[maybe_unused]] const Task& task,
                             [[maybe_unused]] std::span<uintptr_t> calls,
                             [[maybe_unused]] const LoadedObject* stop,
                             [[maybe_unused]] uint64_t epoch) {
  size_t count = 0;
#ifdef __x86_64__
  using enum FrameRule::Kind;
  peeker_.Forget();
  const uint64_t seed = recorder::Mix(0, epoch);
  uintptr_t stack_pointer = task.stack_pointer;
  uintptr_t frame_pointer = 0;
  for (uintptr_t next = task.instruction; next != 0 && count < calls.size();) {
    if (stop != nullptr && stop->Holds(next)) break;
    const uintptr_t call = calls[count++] = next - 1;
    const FrameRule rule =
        rules_.Find(recorder::Mix(seed, call), [&] { return FromTables(FrameRule::At, call); });
    if (rule.kind == kFromFramePointer && frame_pointer == 0) {
      frame_pointer = FindFramePointer(call, stack_pointer);
    }
    const std::optional<uintptr_t> caller = rule.Caller(stack_pointer, frame_pointer);
    if (!caller) break;
    if (rule.saved_frame_pointer != 0)
      frame_pointer = At<uintptr_t>(*caller - rule.saved_frame_pointer);
    stack_pointer = *caller;
    next = At<uintptr_t>(stack_pointer - kWordBytes);
  }
#endif
  return count;
}

// It is still in its register. It points just below the frame's return address, which is known by
// following a call of this very function. 0 if there is none.
uintptr_t BlockedUnwinder::FindFramePointer(uintptr_t instruction, uintptr_t stack_pointer) {
  constexpr uintptr_t kLargestFrame = 1024;
  const uintptr_t function = FromTables(FrameRule::FunctionAt, instruction);
  for (uintptr_t at = stack_pointer; function != 0 && at < stack_pointer + kLargestFrame;
       at += kWordBytes) {
    if (CalledFrom(At<uintptr_t>(at + kWordBytes)) == function) return at;
  }
  return 0;
}

// Only for a call that names its target: directly, by a slot of the import table, or by a stub
// that jumps through one.
uintptr_t BlockedUnwinder::CalledFrom(uintptr_t return_address) {
  constexpr uint8_t kCall = 0xe8;
  constexpr uint16_t kCallThroughSlot = 0x15ff;
  constexpr uint16_t kJumpThroughSlot = 0x25ff;
  const auto operand_before = [&](uintptr_t end) {
    return end + static_cast<uintptr_t>(At<int32_t>(end - sizeof(int32_t)));
  };
  if (At<uint16_t>(return_address - 6) == kCallThroughSlot) {
    return At<uintptr_t>(operand_before(return_address));
  }
  if (At<uint8_t>(return_address - 5) != kCall) return 0;
  const uintptr_t target = operand_before(return_address);
  // A stub may begin with a landing pad, and then a prefix.
  for (const uintptr_t jump : {target, target + 4, target + 5}) {
    if (At<uint16_t>(jump) == kJumpThroughSlot) return At<uintptr_t>(operand_before(jump + 6));
  }
  return target;
}

}  // namespace gpurec::host
