#pragma once

#include <cstring>
#include <new>
#include <type_traits>

#include "record/ring/layout.h"

namespace gpurec::ring {

// Appends the records of one family to blocks that it has to itself. An append that finds no room
// returns false and writes nothing; the caller counts the loss.
// Ownership: borrows the ring, which must outlive the writer. Seals its block when destroyed.
// Threads: one at a time. Never waits or allocates, and calls the system only as the ring grows.
class RingWriter {
 public:
  static constexpr size_t kMaxTextBytes = Block::kCapacity - RecordBytes(sizeof(NameHead));

  RingWriter(const Ring& ring, Family family, uint32_t thread)
      : thread_(thread), family_(family), ring_(ring) {}
  RingWriter(const RingWriter&) = delete;
  RingWriter& operator=(const RingWriter&) = delete;
  ~RingWriter();

  const Ring& ring() const { return ring_; }
  Family family() const { return family_; }
  bool has_block() const { return block_ != nullptr; }

  // Whose the records are.
  uint32_t thread() const { return thread_; }
  void set_thread(uint32_t thread) { thread_ = thread; }

  // The bytes of room that are kept for ends.
  size_t promised() const { return promised_ + (spares_ * kPromisedBySpare); }

  template <class Event>
  [[nodiscard]] bool Append(const Event& event) noexcept {
    if (!MakeRoom(RecordBytes(sizeof(Event)))) return false;
    Put([&] { return event; });
    return true;
  }

  // `name.text` is at most kMaxTextBytes long.
  [[nodiscard]] bool Append(const event::Name& name) noexcept;
  [[nodiscard]] bool Append(const event::CounterSection& piece) noexcept;
  [[nodiscard]] bool Append(const event::ZoneRequest& request) noexcept;

  // Appends `begin` and keeps room for one End, so that whatever begins can also end.
  template <class End, class Begin>
  [[nodiscard]] bool Open(const Begin& begin) noexcept {
    return OpenMade<End>([&] { return begin; });
  }

  // The same for what `make()` gives, which is made in its place. A struct that is built and then
  // copied stalls on its own narrow stores.
  template <class End, class Make>
  [[nodiscard]] bool OpenMade(Make make) noexcept {
    using Begin = decltype(make());
    if (promised_ > kMostPromisedHere) [[unlikely]] {
      if (!AddSpare()) return false;
    }
    if (!MakeRoom(RecordBytes(sizeof(Begin)) + RecordBytes(sizeof(End)))) return false;
    OpenHere<End>(make);
    return true;
  }

  // Open and Close in two steps each, for a caller that has another way if they need a new block.
  template <class End, class Begin>
  bool CanOpenHere() const noexcept {
    return promised_ <= kMostPromisedHere &&
           HasRoom(RecordBytes(sizeof(Begin)) + RecordBytes(sizeof(End)));
  }

  template <class End, class Make>
  void OpenHere(Make make) noexcept {
    promised_ += RecordBytes(sizeof(End));
    Put(make);
  }

  template <class End>
  bool CanCloseHere() const noexcept {
    return promised_ >= RecordBytes(sizeof(End));
  }

  template <class End>
  void CloseHere(const End& end) noexcept {
    promised_ -= RecordBytes(sizeof(End));
    Put([&] { return end; });
  }

  // Uses the room that an Open kept. False if none is kept.
  template <class End>
  bool Close(const End& end) noexcept {
    if (!Redeem(RecordBytes(sizeof(End)))) return false;
    Put([&] { return end; });
    return true;
  }

  // These two keep room and give it up with nothing written, to hand ends to another writer.
  [[nodiscard]] bool Promise(size_t bytes) noexcept;
  bool Redeem(size_t bytes) noexcept {
    while (promised_ < bytes) [[unlikely]] {
      if (!MoveToSpare()) return false;
    }
    promised_ -= bytes;
    return true;
  }

  // What is written next is read after all that the ring has now. False if there is no free block.
  bool MoveToNewBlock() noexcept;

 private:
  static constexpr size_t kLineBytes = 64;
  static constexpr size_t kAheadBytes = 3 * kLineBytes;

  // More ends than a block can keep room for are backed by spare blocks. The two figures differ so
  // that a count which hovers at one of them does not use up a block at each turn.
  static constexpr size_t kPromisedBySpare = Block::kCapacity / 2;
  static constexpr size_t kMostPromisedHere = Block::kCapacity / 8 * 5;

  bool HasRoom(size_t bytes) const noexcept {
    return used_ + promised_ + bytes <= Block::kCapacity;
  }

  bool MakeRoom(size_t bytes) noexcept {
    if (HasRoom(bytes)) [[likely]] {
      return true;
    }
    return promised_ + bytes <= Block::kCapacity && MoveToNewBlock();
  }

  template <class Make>
  void Put(Make make) noexcept {
    using Event = decltype(make());
    static_assert(std::is_trivially_copyable_v<Event> && alignof(Event) <= 8);
    // Read first, since for all that the compiler knows a store to the block could change them.
    Block& block = *block_;
    const size_t used = used_ + RecordBytes(sizeof(Event));
    uint8_t* at = StartRecord(Event::kType, sizeof(Event));
    new (at) Event(make());
    // The collector's core had these lines last. A store that missed would hold up the program's
    // next lock until it was through.
    for (size_t line = 0; line < RecordBytes(sizeof(Event)); line += kLineBytes) {
      __builtin_prefetch(at + kAheadBytes + line, /*rw=*/1);
    }
    Commit(block, used);
  }

  uint8_t* StartRecord(uint8_t type, size_t event_bytes) noexcept {
    const RecordHeader header{
        .thread = thread_, .type = type, .size_bytes = static_cast<uint16_t>(event_bytes)};
    uint8_t* at = &block_->records[used_];
    std::memcpy(at, &header, sizeof(header));
    return at + sizeof(header);
  }

  void Commit(Block& block, size_t used) noexcept {
    used_ = used;
    // Pairs with the acquire in RingReader::Unread: every byte below is part of a whole record.
    block.committed.store(static_cast<uint32_t>(used), std::memory_order_release);
  }

  template <class Head>
  bool AppendText(uint8_t type, const Head& head, std::string_view text) noexcept;
  bool AddSpare() noexcept;
  bool MoveToSpare() noexcept;
  std::optional<size_t> Claim() noexcept;
  std::optional<size_t> TakeSpare() noexcept;
  void MoveTo(size_t slot) noexcept;
  void Seal() noexcept;

  Block* block_ = nullptr;
  size_t used_ = Block::kCapacity;  // With no block there is no room.
  size_t promised_ = 0;             // In this block.
  uint32_t thread_;
  Family family_;
  size_t spares_ = 0;
  uint32_t last_spare_ = 0;  // Each has the slot of the one before it in `committed`.
  uint64_t releases_when_full_ = UINT64_MAX;
  Ring ring_;
};

// Any thread may call this, and it always succeeds.
void CountLoss(const Ring& ring, event::LossKind kind, uint64_t count, Time time) noexcept;

}  // namespace gpurec::ring
