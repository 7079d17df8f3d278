#pragma once

#include <cstdint>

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

  bool operator==(const FrameRule&) const = default;

  uint32_t offset = 0;
  // How far below the caller's stack pointer its frame pointer is; 0 if still in the register.
  uint16_t saved_frame_pointer = 0;
  Kind kind = Kind::kNone;
};

}  // namespace gpurec::recorder
