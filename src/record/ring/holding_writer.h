#pragma once

#include <cstring>
#include <vector>

#include "record/ring/layout.h"

namespace gpurec::ring {

// Writes records that the program may yet take back. The collector sees none before it is
// published, unless the process dies. What is to come and has no room yet is kept as a count, in
// the same word as the records' end, so at any instant each is either in the ring or counted.
// Ownership: borrows the ring, and must be the only writer of its family.
// Threads: one at a time. Never waits, and calls the system only as the ring grows.
class HoldingWriter {
 public:
  enum class Purpose : uint8_t {
    kHold,     // For no known time, and so in a small share of the ring.
    kPublish,  // At once.
  };

  HoldingWriter(const Ring& ring, Family family) : ring_(ring), family_(family) {}
  HoldingWriter(const HoldingWriter&) = delete;
  HoldingWriter& operator=(const HoldingWriter&) = delete;

  // With none, it cannot even keep a count.
  bool has_block() const { return !slots_.empty(); }
  uint32_t unwritten() const { return held_.unwritten; }

  [[nodiscard]] bool MakeRoom(size_t event_bytes, Purpose purpose) noexcept;

  // Only into room that has been made. `unwritten` is how many are then still to come.
  template <class Event>
  void Write(const Event& event, uint32_t unwritten) noexcept {
    const RecordHeader header{.thread = 0, .type = Event::kType, .size_bytes = sizeof(Event)};
    uint8_t* at = &ring_.blocks[slots_.back()].records[held_.bytes];
    std::memcpy(at, &header, sizeof(header));
    std::memcpy(at + sizeof(header), &event, sizeof(Event));
    Store({.bytes = held_.bytes + uint32_t{RecordBytes(sizeof(Event))}, .unwritten = unwritten});
  }

  // For one more that found no room at `time`, and for one of those that never will.
  void Postpone(Time time) noexcept;
  void Skip() noexcept { Store({.bytes = held_.bytes, .unwritten = held_.unwritten - 1}); }

  // All that has been written.
  void Publish() noexcept;

  // Takes back all that is not published, written or not.
  void Discard() noexcept;

 private:
  void Store(Block::Held held) noexcept;

  Ring ring_;
  Family family_;
  std::vector<size_t> slots_;  // From the oldest. Only the first may be open to the collector.
  Block::Held held_{};         // As the last has it.
};

// For the ring of a process that has ended: publishes what its writers held, and counts what they
// had no room for as lost. It trusts no byte, and any number of readers may repeat it at once.
void PublishHeld(const Ring& ring);

}  // namespace gpurec::ring
