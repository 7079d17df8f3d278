#pragma once

#include <array>
#include <list>
#include <mutex>
#include <span>

#include "base/clock.h"
#include "record/sources/cuda/cupti/library.h"

namespace gpurec::cuda {

// A set of activity kinds. Those that do not fit are in none, and we use none of them.
enum class Kinds : uint64_t { kNone };

inline Kinds With(Kinds kinds, CUpti_ActivityKind kind, bool present) {
  const auto index = static_cast<uint32_t>(kind);
  const uint64_t bit = index < 64 ? uint64_t{1} << index : 0;
  const auto bits = static_cast<uint64_t>(kinds);
  return Kinds{present ? bits | bit : bits & ~bit};
}

inline bool Has(Kinds kinds, CUpti_ActivityKind kind) { return With(kinds, kind, false) != kinds; }

// Gives CUPTI's other client its activity records, in its own buffers and by its own clock. It gets
// those of the kinds that it wanted when their buffer was lent, so each change needs a flush.
// Ownership: borrows its arguments.
// Threads: any, under one lock. That is held across the client's buffer callbacks, and across no
// call of CUPTI's but its iterator.
class Relay {
 public:
  Relay(const Cupti& cupti, const Clock& clock) : cupti_(cupti), clock_(clock) {}

  void SetClock(CUpti_TimestampCallbackFunc clock);
  void SetBuffers(CUpti_BuffersCallbackRequestFunc request,
                  CUpti_BuffersCallbackCompleteFunc complete);
  void Want(CUpti_ActivityKind kind, bool wanted);

  // Wants it from the buffers that are out too, where a flush may not have retired them. Work that
  // was launched earlier, and is still running, then comes as well.
  void WantFromEarlierLoans(CUpti_ActivityKind kind);

  // For a buffer of ours that goes to CUPTI. False if there is no memory to remember it.
  bool NoteLoan(std::span<uint8_t> buffer) noexcept;

  // One of the client's own for CUPTI, while we record nothing. Empty if it has none.
  std::span<uint8_t> Borrow() noexcept;

  // For any buffer that CUPTI gives back, before it is reused. `ours` are the kinds that we use.
  void TakeBack(uint8_t* memory, size_t filled, Kinds ours) noexcept;

  // Buffers are numbered as they are lent.
  uint64_t loans_made();
  bool AwaitsAnyOfFirst(uint64_t loans);

  // Takes what is finished from the buffers that CUPTI still holds.
  void Peek(Kinds ours);

  // Hands over all that has been taken. If `last`, what is unfinished will not follow.
  void Deliver(bool last);

  // Kineto does not flush unless one of its buffers is out, so we hold one while records may come.
  void HoldBuffer();

 private:
  struct Loan {
    std::span<uint8_t> memory;
    uint64_t number;
    Kinds wanted;
    bool borrowed;
    CUpti_Activity* read = nullptr;  // The last record taken from it.
  };

  // One instant by both clocks.
  struct Instant {
    int64_t ours = 0;
    uint64_t theirs = 0;
  };

  bool Awaits(uint64_t loans) const;
  Instant Now() const;
  size_t SizeOf(CUpti_ActivityKind kind);
  void Translate(std::span<uint8_t> record, Instant now) const;
  void Copy(Loan& loan, size_t size, bool held, Kinds ours);
  void TranslateInPlace(std::span<uint8_t> records);
  std::span<uint8_t> Request() const;
  void Exchange(std::span<uint8_t> next);

  const Cupti& cupti_;
  const Clock& clock_;
  std::mutex mutex_;
  CUpti_TimestampCallbackFunc their_clock_ = nullptr;
  CUpti_BuffersCallbackRequestFunc request_ = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_ = nullptr;
  Kinds wanted_{};
  Instant began_;
  std::list<Loan> loans_;
  uint64_t loans_made_ = 0;
  std::span<uint8_t> out_;  // The client's buffer that we are filling.
  size_t out_used_ = 0;
  std::array<size_t, CUPTI_ACTIVITY_KIND_COUNT> sizes_{};
};

}  // namespace gpurec::cuda
