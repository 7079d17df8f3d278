#pragma once

#include <cstdint>
#include <sstream>
#include <string>

// What the capture tool and the player share. docs/replay.md describes a tape's lines.
namespace replay {

using Word = uint64_t;

// The capture's clock starts here, so that a time is told from any other word by its size.
constexpr Word kEpoch = 1'000'000'000'000'000;

constexpr size_t kBufferBytes = 1 << 20;

// NVTX's modules are numbered from 1, which leaves this for its payload extension.
constexpr unsigned kPayloadModule = 0;

template <class T>
Word ToWord(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<Word>(value);
  } else {
    return static_cast<Word>(value);
  }
}

template <class T>
T* ToPointer(Word word) {
  return reinterpret_cast<T*>(word);  // NOLINT(performance-no-int-to-ptr)
}

// What an answer is filed under: a function's name and the arguments that matter.
template <class... Arguments>
std::string Question(const char* function, Arguments... arguments) {
  std::ostringstream text;
  ((text << function << std::hex), ..., (text << ' ' << ToWord(arguments)));
  return text.str();
}

}  // namespace replay
