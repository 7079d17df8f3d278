#pragma once

#include <cstring>
#include <type_traits>

#include "ring/layout.h"

namespace gpurec::ring {

// Appends the records of one family from one thread. An append that finds no room returns false
// and writes nothing; the caller counts the loss.
// Ownership: borrows the ring, which must outlive the writer. Seals its block when destroyed.
// Threads: one at a time. Never blocks, allocates or calls the system.
class RingWriter {
 public:
  static constexpr size_t kMaxTextBytes = Block::kCapacity - RecordBytes(sizeof(NameHead));

  RingWriter(const Ring& ring, Family family, uint32_t thread)
      : ring_(ring), family_(family), thread_(thread) {}
  RingWriter(const RingWriter&) = delete;
  RingWriter& operator=(const RingWriter&) = delete;
  ~RingWriter() { Seal(); }

  template <class Event>
  [[nodiscard]] bool Append(const Event& event) noexcept {
    if (!MakeRoom(RecordBytes(sizeof(Event)))) return false;
    Put(event);
    return true;
  }

  // `name.text` is at most kMaxTextBytes long.
  [[nodiscard]] bool Append(const event::Name& name) noexcept;
  [[nodiscard]] bool Append(const event::CounterSection& piece) noexcept;

  // Appends `begin` and keeps room for one End, so that whatever begins can also end.
  template <class End, class Begin>
  [[nodiscard]] bool Open(const Begin& begin) noexcept {
    if (!MakeRoom(RecordBytes(sizeof(Begin)) + RecordBytes(sizeof(End)))) return false;
    promised_ += RecordBytes(sizeof(End));
    Put(begin);
    return true;
  }

  // Uses the room that an Open kept. False if none is kept.
  template <class End>
  bool Close(const End& end) noexcept {
    if (promised_ < RecordBytes(sizeof(End))) [[unlikely]] {
      return false;
    }
    promised_ -= RecordBytes(sizeof(End));
    Put(end);
    return true;
  }

 private:
  static constexpr size_t kLineBytes = 64;
  static constexpr size_t kAheadBytes = 3 * kLineBytes;

  bool MakeRoom(size_t bytes) noexcept {
    if (used_ + promised_ + bytes <= Block::kCapacity) [[likely]] {
      return true;
    }
    return promised_ + bytes <= Block::kCapacity && MoveToNewBlock();
  }

  template <class Event>
  void Put(const Event& event) noexcept {
    static_assert(std::is_trivially_copyable_v<Event>);
    uint8_t* at = StartRecord(Event::kType, sizeof(Event));
    std::memcpy(at, &event, sizeof(Event));
    // The collector's core had these lines last. A store that missed would hold up the program's
    // next lock until it was through.
    for (size_t line = 0; line < RecordBytes(sizeof(Event)); line += kLineBytes) {
      __builtin_prefetch(at + kAheadBytes + line, /*rw=*/1);
    }
    Commit(sizeof(Event));
  }

  uint8_t* StartRecord(uint32_t type, size_t event_bytes) noexcept {
    const RecordHeader header{.type = type, .size_bytes = static_cast<uint32_t>(event_bytes)};
    std::memcpy(&block_->records[used_], &header, sizeof(header));
    return &block_->records[used_ + sizeof(header)];
  }

  void Commit(size_t event_bytes) noexcept {
    used_ += RecordBytes(event_bytes);
    // Pairs with the acquire in RingReader::Unread: every byte below is part of a whole record.
    block_->committed.store(static_cast<uint32_t>(used_), std::memory_order_release);
  }

  template <class Head>
  bool AppendText(uint8_t type, const Head& head, std::string_view text) noexcept;
  bool MoveToNewBlock() noexcept;
  Block* Claim(size_t first, size_t count) noexcept;
  void Seal() noexcept;

  Block* block_ = nullptr;
  size_t used_ = Block::kCapacity;  // With no block there is no room.
  size_t promised_ = 0;
  uint64_t releases_when_full_ = UINT64_MAX;
  Ring ring_;
  Family family_;
  uint32_t thread_;
};

// Any thread may call this, and it always succeeds.
void CountLoss(const Ring& ring, event::LossKind kind, uint64_t count, Time time) noexcept;

}  // namespace gpurec::ring
