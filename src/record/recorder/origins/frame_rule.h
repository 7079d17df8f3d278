#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace gpurec::recorder {

// How to get from a native frame on x86-64 to its caller's, as the unwind tables of its code say.
// The caller's stack pointer is a register plus an offset, with the return address just below it.
struct FrameRule {
  enum class Kind : uint8_t {
    kNone,
    kFromStackPointer,
    kFromFramePointer,
    kOutermost,  // It has no caller, or no table by which to find one.
    kIntricate,  // It takes a full unwinder, as does the frame of a signal.
  };

  // For the instruction that holds `address`.
  static FrameRule At(uintptr_t address);

  // Where the function that holds it begins. 0 if it has no table.
  static uintptr_t FunctionAt(uintptr_t address);

  // The caller's stack pointer. Empty if there is none to be had, or it would not be further out.
  std::optional<uintptr_t> Caller(uintptr_t stack_pointer, uintptr_t frame_pointer) const {
    if (kind != Kind::kFromStackPointer && kind != Kind::kFromFramePointer) return std::nullopt;
    const uintptr_t caller =
        (kind == Kind::kFromFramePointer ? frame_pointer : stack_pointer) + offset;
    const uintptr_t least = std::max<uintptr_t>(saved_frame_pointer, sizeof(uintptr_t));
    return caller >= stack_pointer + least ? std::optional(caller) : std::nullopt;
  }

  bool operator==(const FrameRule&) const = default;

  uint32_t offset = 0;
  // How far below the caller's stack pointer its frame pointer is; 0 if still in the register.
  uint16_t saved_frame_pointer = 0;
  Kind kind = Kind::kNone;
};

}  // namespace gpurec::recorder
