#pragma once

#include <mutex>

#include "record/ring/writer.h"

namespace gpurec::ring {

// Where the threads that have no block of their own write one family, in turn.
struct SharedWriter {
  SharedWriter(const Ring& ring, Family family) : writer(ring, family, 0) {}

  std::mutex mutex;
  RingWriter writer;

  // A thread has ended in a later block. Another may have its id, and must be read after it.
  bool overtaken = false;
};

// A RingWriter for one of any number of threads. It starts in the shared writer's block, under its
// lock, and moves to blocks of its own once it has written a block's worth. Only an eighth of the
// ring is ever held in that way, so threads that go quiet cannot starve the others.
// Ownership: borrows `shared`.
// Threads: the owning thread only.
class ThreadWriter {
 public:
  ThreadWriter(SharedWriter& shared, uint32_t thread)
      : own_(shared.writer.ring(), shared.writer.family(), thread), shared_(shared) {}
  ThreadWriter(const ThreadWriter&) = delete;
  ThreadWriter& operator=(const ThreadWriter&) = delete;
  ~ThreadWriter();

  // Null until it has moved out.
  RingWriter* own() { return own_.has_block() ? &own_ : nullptr; }

  template <class Event>
  [[nodiscard]] bool Append(const Event& event) noexcept {
    return Write(sizeof(Event), [&](RingWriter& writer) { return writer.Append(event); });
  }

  template <class End, class Begin>
  [[nodiscard]] bool Open(const Begin& begin) noexcept {
    return Write(sizeof(Begin), [&](RingWriter& writer) { return writer.Open<End>(begin); });
  }

  template <class End>
  bool Close(const End& end) noexcept {
    if (!own_.has_block() && promised_ < RecordBytes(sizeof(End))) [[unlikely]] {
      return false;  // What the shared writer keeps is for other threads.
    }
    return Write(sizeof(End), [&](RingWriter& writer) { return writer.Close(end); });
  }

 private:
  template <class Step>
  [[gnu::always_inline]] bool Write(size_t event_bytes, Step step) noexcept {
    if (own_.has_block()) [[likely]] {
      return step(own_);
    }
    return WriteShared(event_bytes, step);
  }

  template <class Step>
  [[gnu::noinline]] bool WriteShared(size_t event_bytes, Step step) noexcept {
    const std::scoped_lock lock(shared_.mutex);
    RingWriter& writer = shared_.writer;
    if (shared_.overtaken && promised_ == 0) {
      if (!writer.MoveToNewBlock()) return false;
      shared_.overtaken = false;
    }
    const size_t promised_to_others = writer.promised() - promised_;
    writer.set_thread(own_.thread());
    if (!step(writer)) return false;
    promised_ = writer.promised() - promised_to_others;
    written_ += RecordBytes(event_bytes);
    if (written_ >= Block::kCapacity) TryToMoveOut();
    return true;
  }

  void TryToMoveOut() noexcept;

  RingWriter own_;
  SharedWriter& shared_;
  size_t promised_ = 0;  // To this thread, by the shared writer.
  size_t written_ = 0;   // Since it last tried to move out.
};

}  // namespace gpurec::ring
