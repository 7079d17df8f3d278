#pragma once

#include <cstdint>
#include <string_view>

namespace gpurec::python {

// Offsets in bytes, on a 64-bit machine, and -1 for what a series lacks. These structs are private
// to CPython, but are the same in every release of a series.
struct Layout {
  // What every launch reads comes first.
  int thread_frame;  // In PyThreadState: the frame, or up to 3.12 what holds it,
  int held_frame;    // and then the frame in that.
  int frame_code;
  int frame_previous;
  int frame_instruction;
  int frame_owner;  // 3.10's frames are all real, and hold an index in place of a pointer.
  int frame_locals;
  int code_size;  // From 3.11 the instructions follow.

  int code_flags;
  int code_first_line;
  int code_file;
  int code_name;
  int code_lines;
  int code_first_traceable;

  int ascii_size;  // The characters follow these two.
  int compact_size;
  int dict_values;  // Where they begin in a split dictionary's array.

  int thread_handle;  // From 3.11 the kernel's id follows.
  int runtime_gil;
  int interpreter_gil;  // A pointer.
  int interpreter_collecting;

  // From 3.13 the runtime begins with offsets for debuggers. These two of them add up to the last.
  int debug_gc;
  int debug_collecting;

  int series;  // 12 for 3.12.
};

// Null for a prerelease, a free-threaded build or a series that is not known.
const Layout* LayoutOf(std::string_view version, const char* code_type);

// In every series.
constexpr int kObjectType = 8;
constexpr int kObjectLength = 16;
constexpr int kInstructionBytes = 2;

}  // namespace gpurec::python
