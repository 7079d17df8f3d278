#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>

#include "base/hash.h"
#include "recorder/recorder.h"

namespace gpurec::recorder {

// Spares a thread the recorder's lock for names that it has seen before. An entry is found by the
// address of whatever bears the name, and checked against the text, since addresses are reused.
// Threads: the owning thread only. May throw std::bad_alloc.
class NameCache {
 public:
  event::NameId Intern(Recorder& recorder, const void* bearer, const char* text) {
    if (text == nullptr) return event::NameId::kNone;
    Entry& entry = entries_[Slot(bearer)];
    if (entry.id == event::NameId::kNone || std::strcmp(entry.text.c_str(), text) != 0) {
      entry.text = text;
      entry.id = recorder.Intern(entry.text);
    }
    return entry.id;
  }

  event::NameId Intern(Recorder& recorder, const char* text) {
    return Intern(recorder, text, text);
  }

 private:
  static constexpr int kSlotBits = 9;

  struct Entry {
    std::string text;
    event::NameId id{};
  };

  static size_t Slot(const void* bearer) {
    return (reinterpret_cast<uintptr_t>(bearer) * kGoldenRatio) >> (64 - kSlotBits);
  }

  std::array<Entry, size_t{1} << kSlotBits> entries_;
};

}  // namespace gpurec::recorder
