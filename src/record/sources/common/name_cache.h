#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "base/hash.h"
#include "record/recorder/recorder.h"

namespace gpurec::sources {

// Spares a thread the recorder's lock for names that it has seen before. An entry is found by the
// address of whatever bears the name, and checked against the text, since addresses are reused.
// Threads: the owning thread only. May throw std::bad_alloc.
class NameCache {
 public:
  event::NameId Intern(recorder::Recorder& recorder, const void* bearer, const char* text) {
    if (text == nullptr) return event::NameId::kNone;
    const Entry& entry = EntryOf(bearer);
    const bool known =
        entry.text != nullptr && std::strncmp(entry.text, text, event::Name::kMaxBytes) == 0;
    return known ? entry.id : Add(recorder, bearer, text);
  }

  event::NameId Intern(recorder::Recorder& recorder, const char* text) {
    return Intern(recorder, text, text);
  }

 private:
  static constexpr size_t kFirstEntries = 16;
  static constexpr size_t kMaxEntries = 1024;

  struct Entry {
    const char* text = nullptr;  // The recorder's copy.
    event::NameId id{};
  };

  Entry& EntryOf(const void* bearer) {
    static_assert(kMaxEntries == 1U << (64 - 54));
    const uint64_t hash = (reinterpret_cast<uintptr_t>(bearer) * kGoldenRatio) >> 54;
    return entries_[hash & (entries_.size() - 1)];
  }

  // When two meet, it starts again with more room.
  [[gnu::noinline]] event::NameId Add(recorder::Recorder& recorder, const void* bearer,
                                      const char* text) {
    if (EntryOf(bearer).text != nullptr && entries_.size() < kMaxEntries) {
      entries_.assign(4 * entries_.size(), {});
    }
    const event::NameId id = recorder.Intern(text);
    EntryOf(bearer) = {.text = recorder.TextOf(id), .id = id};
    return id;
  }

  std::vector<Entry> entries_ = std::vector<Entry>(kFirstEntries);
};

}  // namespace gpurec::sources
