#pragma once

#include <algorithm>
#include <cstring>

#include "record/recorder/origins/interpreter.h"
#include "record/recorder/origins/peeker.h"
#include "record/sources/python/layout.h"

namespace gpurec::python {

using recorder::Interpreter;
using recorder::Peeker;

// A Peeker for what the calling thread keeps alive, with nothing between it and the load.
struct OwnMemory {
  template <class T = const char*>
  static T Read(const char* object, ptrdiff_t offset) {
    T value;
    std::memcpy(static_cast<void*>(&value), object + offset, sizeof(T));
    return value;
  }
};

// From 3.14 a frame's references have tags in their lowest bits.
inline const char* Untagged(const char* reference) {
  constexpr uintptr_t kTagBits = 3;
  return std::bit_cast<const char*>(std::bit_cast<uintptr_t>(reference) & ~kTagBits);
}

// Calls `visit(frame, place)` for a thread's frames from this one outwards, until it returns
// false. `frame` is where that lies, and `place` has no code for one that only marks a call from C.
// It reads the frames and not their code, which would be twice as many cache lines.
template <class Memory, class Visit>
[[gnu::always_inline]] inline void ForEachFrame(const Layout& known, Memory&& memory,
                                                const char* frame, Visit visit) {
  constexpr uint8_t kFirstOwnerOfShims = 3;
  const Layout layout = known;
  for (; frame != nullptr; frame = memory.Read(frame, layout.frame_previous)) {
    const char* code = Untagged(memory.Read(frame, layout.frame_code));
    Interpreter::Frame place;
    if (layout.frame_owner < 0) {
      const int index = std::max(memory.template Read<int>(frame, layout.frame_instruction), 0);
      place = {code, ptrdiff_t{index} * kInstructionBytes};
    } else if (memory.template Read<uint8_t>(frame, layout.frame_owner) < kFirstOwnerOfShims) {
      const auto at = memory.template Read<uintptr_t>(frame, layout.frame_instruction);
      const auto first = std::bit_cast<uintptr_t>(Peeker::Beyond(code, layout.code_size));
      place = {code, static_cast<ptrdiff_t>(at - first)};
    }
    if (!visit(frame, place)) return;
  }
}

}  // namespace gpurec::python
