#include "record/sources/python/interpreter.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "record/recorder/memo.h"

namespace gpurec::python {

// Offsets in bytes, on a 64-bit machine. These structs are private to CPython, but are the same in
// every release of a series.
struct Python::Layout {
  std::string_view series;
  int thread_frame;  // In PyThreadState: the frame, or up to 3.12 what holds it,
  int held_frame;    // and then the frame in that; else -1.
  int frame_code;
  int frame_previous;
  int frame_instruction;
  int frame_owner;  // -1 in 3.10, whose frames are all real and hold an index, not a pointer.
  int code_file;
  int code_name;
  int code_first_traceable;
  int code_size;  // From 3.11 the instructions follow.
};

namespace {

constexpr auto kLayouts = std::to_array<Python::Layout>({
    {"3.10.", 24, -1, 32, 24, 96, -1, 104, 112, -1, 176},
    {"3.11.", 56, 8, 32, 48, 56, 69, 112, 128, 168, 184},
    {"3.12.", 56, 0, 0, 8, 56, 70, 112, 128, 176, 192},
    {"3.13.", 72, -1, 0, 8, 56, 70, 112, 128, 184, 200},
    {"3.14.", 72, -1, 0, 8, 56, 74, 112, 128, 192, 208},
});

constexpr int kObjectType = 8;
constexpr int kTypeSize = 32;
constexpr int kTypeDeallocator = 48;
constexpr uint8_t kFirstOwnerOfShims = 3;
constexpr uintptr_t kTagBits = 3;  // Of a reference, from 3.14.
constexpr int kInstructionBytes = 2;
constexpr ssize_t kMaxCharacters = 4096;

template <class T>
T Read(const void* object, int offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(object) + offset, sizeof(T));
  return value;
}

template <class Function>
void Bind(Function*& function, const char* name, const char* older_name = nullptr) {
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr && older_name != nullptr) address = dlsym(RTLD_DEFAULT, older_name);
  if (address == nullptr) throw Error(name);
  function = reinterpret_cast<Function*>(address);
}

// Code that has been described has its bit set. Several may share one.
constinit std::array<std::atomic<uint64_t>, 16384> described{};
void (*free_code)(void*) = nullptr;

std::pair<std::atomic<uint64_t>&, uint64_t> BitOf(const void* code) {
  const uint64_t hash = recorder::Mix(0, reinterpret_cast<uintptr_t>(code));
  return {described[hash / 64 % described.size()], uint64_t{1} << (hash % 64)};
}

// The bit is cleared first, so whoever sees the new epoch and sets it again keeps it.
void FreeCode(void* code) {
  if (const auto [word, bit] = BitOf(code); (word.load() & bit) != 0) {
    word &= ~bit;
    ++Python::epoch;
  }
  free_code(code);
}

const Python::Layout* LayoutOf(std::string_view version, const char* code_type) {
  const std::string_view number = version.substr(0, version.find(' '));
  const bool released = number.find_first_not_of("0123456789.+") == std::string_view::npos;
  if (!released || version.find("free-threading") != std::string_view::npos) return nullptr;
  const auto* layout = std::ranges::find_if(
      kLayouts, [&](const Python::Layout& known) { return number.starts_with(known.series); });
  // A build that traces references has longer objects.
  const bool fits =
      layout != kLayouts.end() && Read<ssize_t>(code_type, kTypeSize) == layout->code_size;
  return fits ? layout : nullptr;
}

}  // namespace

const Python* Python::Find(std::string& refusal) {
  void* get_version = dlsym(RTLD_DEFAULT, "Py_GetVersion");
  if (get_version == nullptr) get_version = dlsym(RTLD_DEFAULT, "PyPy_GetVersion");
  if (get_version == nullptr) return nullptr;
  const std::string version = reinterpret_cast<const char* (*)()>(get_version)();
  auto* code_type = static_cast<char*>(dlsym(RTLD_DEFAULT, "PyCode_Type"));
  try {
    const Layout* layout = code_type != nullptr ? LayoutOf(version, code_type) : nullptr;
    if (layout == nullptr) throw Error("layout");
    return new Python(*layout, code_type);
  } catch (const Error&) {
    refusal = "there are no stacks for Python " + version.substr(0, version.find(" (")) +
              "; they need a release of CPython 3.10 to 3.14 with the GIL, or pass --stacks none";
    return nullptr;
  }
}

Python::Python(const Layout& layout, char* code_type) : layout_(layout), code_type_(code_type) {
  Bind(this_thread_, "PyGILState_GetThisThreadState");
  Bind(is_finalizing_, "Py_IsFinalizing", "_Py_IsFinalizing");
  Bind(line_at_, "PyCode_Addr2Line");
  Bind(length_of_, "PyUnicode_GetLength");
  Bind(character_at_, "PyUnicode_ReadChar");
  // The watchers of 3.12 would need the GIL to be added, and older series have none.
  auto* slot = reinterpret_cast<void (**)(void*)>(code_type + kTypeDeallocator);
  free_code = *slot;
  __atomic_store_n(slot, &FreeCode, __ATOMIC_RELEASE);
}

// It reads the frames and not their code, which would be twice as many cache lines.
template <class Visit>
[[gnu::always_inline]] inline size_t Python::ForEachFrame(size_t depth, Trail& trail,
                                                          Visit visit) const {
  for (const char* frame : std::span(trail.frames).first(trail.length)) __builtin_prefetch(frame);
  // At the end, the states of daemon threads are freed under them.
  const char* thread = is_finalizing_() == 0 ? this_thread_() : nullptr;
  if (thread == nullptr) return 0;
  const Layout layout = layout_;
  const char* frame = Read<const char*>(thread, layout.thread_frame);
  if (frame != nullptr && layout.held_frame >= 0)
    frame = Read<const char*>(frame, layout.held_frame);

  size_t count = 0;
  size_t passed = 0;
  for (; frame != nullptr && count < depth;
       frame = Read<const char*>(frame, layout.frame_previous)) {
    if (passed < trail.frames.size()) trail.frames[passed++] = frame + layout.frame_previous;
    const char* tagged = Read<const char*>(frame, layout.frame_code);
    const char* code = tagged - (reinterpret_cast<uintptr_t>(tagged) & kTagBits);
    if (layout.frame_owner < 0) {
      const int index = std::max(Read<int>(frame, layout.frame_instruction), 0);
      visit(count++, Frame{code, ptrdiff_t{index} * kInstructionBytes});
    } else if (Read<uint8_t>(frame, layout.frame_owner) < kFirstOwnerOfShims) {
      const char* instruction = Read<const char*>(frame, layout.frame_instruction);
      visit(count++, Frame{code, instruction - (code + layout.code_size)});
    }
  }
  trail.length = passed;
  return count;
}

std::optional<uint64_t> Python::Fingerprint(uint64_t key, size_t depth, Trail& trail) const {
  const size_t count = ForEachFrame(
      depth, trail, [&](size_t /*index*/, Frame frame) { key = recorder::Mix(key, frame.Word()); });
  return count > 0 ? std::optional(key) : std::nullopt;
}

size_t Python::Walk(std::span<Frame> frames) const {
  Trail trail;
  return ForEachFrame(frames.size(), trail,
                      [&](size_t index, Frame frame) { frames[index] = frame; });
}

std::optional<Python::Line> Python::Describe(const Frame& frame) const {
  const auto [word, bit] = BitOf(frame.code);
  word |= bit;
  if (Read<const char*>(frame.code, kObjectType) != code_type_) return std::nullopt;
  const int first =
      layout_.code_first_traceable < 0 ? 0 : Read<int>(frame.code, layout_.code_first_traceable);
  if (frame.offset < ptrdiff_t{first} * kInstructionBytes) return std::nullopt;
  const int line = line_at_(frame.code, static_cast<int>(frame.offset));
  return Line{.function = TextOf(Read<const void*>(frame.code, layout_.code_name)),
              .file = TextOf(Read<const void*>(frame.code, layout_.code_file)),
              .number = static_cast<uint32_t>(std::max(line, 0))};
}

// CPython's own conversion would allocate, for which it needs the GIL.
std::string Python::TextOf(const void* string) const {
  constexpr uint32_t kEscapedBytes = 0xdc80;  // How it keeps those of a path that is not UTF-8.
  std::string text;
  const ssize_t length = std::min(length_of_(string), kMaxCharacters);
  for (ssize_t index = 0; index < length; ++index) {
    const uint32_t character = character_at_(string, index);
    if (character - kEscapedBytes < 0x80) {
      text += static_cast<char>(character);
    } else {
      AppendUtf8(character, text);
    }
  }
  return text;
}

}  // namespace gpurec::python
