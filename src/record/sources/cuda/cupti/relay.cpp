#include "record/sources/cuda/cupti/relay.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "record/sources/cuda/cupti/records.h"

namespace gpurec::cuda {
namespace {

// Where the times are, in each kind of record that Kineto asks for. A start and an end come first.
std::span<const size_t> TimesIn(CUpti_ActivityKind kind) {
  static constexpr std::array kKernel{
      offsetof(KernelRecord, start), offsetof(KernelRecord, end), offsetof(KernelRecord, completed),
      offsetof(KernelRecord, queued), offsetof(KernelRecord, submitted)};
  static constexpr std::array kTransfer{offsetof(CopyRecord, start), offsetof(CopyRecord, end)};
  static constexpr std::array kCall{offsetof(CUpti_ActivityAPI, start),
                                    offsetof(CUpti_ActivityAPI, end)};
  static constexpr std::array kWait{offsetof(CUpti_ActivitySynchronization2, start),
                                    offsetof(CUpti_ActivitySynchronization2, end)};
  static constexpr std::array kOverhead{offsetof(CUpti_ActivityOverhead3, start),
                                        offsetof(CUpti_ActivityOverhead3, end)};
  static constexpr std::array kEvent{offsetof(CUpti_ActivityCudaEvent2, deviceTimestamp)};
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return kKernel;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
    case CUPTI_ACTIVITY_KIND_MEMSET: return kTransfer;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: return kCall;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: return kWait;
    case CUPTI_ACTIVITY_KIND_OVERHEAD: return kOverhead;
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: return kEvent;
    default: return {};
  }
}

uint64_t TimeAt(const uint8_t* record, size_t offset) {
  uint64_t time = 0;
  std::memcpy(&time, record + offset, sizeof(time));
  return time;
}

bool LacksItsEnd(const CUpti_Activity& record) {
  const std::span<const size_t> times = TimesIn(record.kind);
  return times.size() > 1 && TimeAt(reinterpret_cast<const uint8_t*>(&record), times[1]) == 0;
}

}  // namespace

void Relay::SetClock(CUpti_TimestampCallbackFunc clock) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(their_clock_, clock) != clock) began_ = Now();
}

void Relay::SetBuffers(CUpti_BuffersCallbackRequestFunc request,
                       CUpti_BuffersCallbackCompleteFunc complete) {
  const std::scoped_lock lock(mutex_);
  request_ = request;
  complete_ = complete;
  if (!Awaits(loans_made_)) began_ = Now();
}

void Relay::Want(CUpti_ActivityKind kind, bool wanted) {
  const std::scoped_lock lock(mutex_);
  wanted_ = With(wanted_, kind, wanted);
}

void Relay::WantFromEarlierLoans(CUpti_ActivityKind kind) {
  const std::scoped_lock lock(mutex_);
  for (Loan& loan : loans_) loan.wanted = With(loan.wanted, kind, true);
}

bool Relay::NoteLoan(std::span<uint8_t> buffer) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    loans_.push_back({buffer, loans_made_++, wanted_, false});
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

std::span<uint8_t> Relay::Borrow() noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    Loan& loan = loans_.emplace_back(Loan{{}, loans_made_++, wanted_, true});
    loan.memory = Request();
    if (!loan.memory.empty()) return loan.memory;
    loans_.pop_back();
    return {};
  } catch (const std::bad_alloc&) {
    return {};
  }
}

void Relay::TakeBack(uint8_t* memory, size_t filled, Kinds ours) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto loan =
      std::ranges::find(loans_, memory, [](const Loan& each) { return each.memory.data(); });
  if (loan == loans_.end()) return;
  if (loan->borrowed) {
    TranslateInPlace({memory, filled});
    complete_(nullptr, 0, memory, loan->memory.size(), filled);
  } else {
    Copy(*loan, filled, false, ours);
  }
  loans_.erase(loan);
}

uint64_t Relay::loans_made() {
  const std::scoped_lock lock(mutex_);
  return loans_made_;
}

bool Relay::AwaitsAnyOfFirst(uint64_t loans) {
  const std::scoped_lock lock(mutex_);
  return Awaits(loans);
}

bool Relay::Awaits(uint64_t loans) const {
  return std::ranges::any_of(
      loans_, [&](const Loan& loan) { return loan.number < loans && loan.wanted != Kinds::kNone; });
}

void Relay::Peek(Kinds ours) {
  const std::scoped_lock lock(mutex_);
  for (Loan& loan : loans_) Copy(loan, loan.memory.size(), true, ours);
}

void Relay::Deliver(bool last) {
  const std::scoped_lock lock(mutex_);
  if (last && wanted_ == Kinds::kNone) {
    for (Loan& loan : loans_) loan.wanted = Kinds::kNone;
  }
  if (out_.empty()) return;
  const bool more = wanted_ != Kinds::kNone || (!last && Awaits(loans_made_));
  Exchange(more ? Request() : std::span<uint8_t>());
}

void Relay::HoldBuffer() {
  const std::scoped_lock lock(mutex_);
  if (out_.empty() && wanted_ != Kinds::kNone) Exchange(Request());
}

// The closest of a few readings, since any one may be interrupted.
Relay::Instant Relay::Now() const {
  constexpr int kReadings = 8;
  Instant best;
  int64_t least = INT64_MAX;
  for (int reading = 0; reading < kReadings; ++reading) {
    const int64_t before = ToNs(clock_.Now());
    const uint64_t theirs = their_clock_ != nullptr
                                ? their_clock_()
                                : static_cast<uint64_t>(Clock::ReadNs(CLOCK_REALTIME));
    const int64_t took = ToNs(clock_.Now()) - before;
    if (took < least) best = {before + (took / 2), theirs};
    least = std::min(least, took);
  }
  return best;
}

// It differs between releases, and CUPTI tells it only by stepping from one record to the next.
size_t Relay::SizeOf(CUpti_ActivityKind kind) {
  size_t unlisted = 0;
  size_t& size = static_cast<size_t>(kind) < sizes_.size() ? sizes_[kind] : unlisted;
  if (size != 0) return size;
  alignas(uint64_t) std::array<CUpti_ActivityKind, 512> records{};
  records.fill(kind);
  auto* first = reinterpret_cast<uint8_t*>(records.data());
  auto* record = reinterpret_cast<CUpti_Activity*>(first);
  cupti_.next_record(first, sizeof(records), &record);
  return size = static_cast<size_t>(reinterpret_cast<uint8_t*>(record) - first);
}

// The client's clock may count cycles, so its rate is measured too.
void Relay::Translate(std::span<uint8_t> record, Instant now) const {
  const double rate = static_cast<double>(static_cast<int64_t>(now.theirs - began_.theirs)) /
                      static_cast<double>(std::max<int64_t>(now.ours - began_.ours, 1));
  for (const size_t offset : TimesIn(reinterpret_cast<CUpti_Activity*>(record.data())->kind)) {
    // An older CUPTI's records are shorter.
    if (offset + sizeof(uint64_t) > record.size()) return;
    const uint64_t ours = TimeAt(record.data(), offset);
    if (ours == CUPTI_TIMESTAMP_UNKNOWN) continue;
    const auto since = static_cast<int64_t>(ours - static_cast<uint64_t>(began_.ours));
    const uint64_t theirs =
        began_.theirs + static_cast<uint64_t>(std::llround(static_cast<double>(since) * rate));
    std::memcpy(&record[offset], &theirs, sizeof(theirs));
  }
}

void Relay::Copy(Loan& loan, size_t size, bool held, Kinds ours) {
  if (loan.wanted == Kinds::kNone) return;
  const Instant now = Now();
  CUpti_Activity* record = loan.read;
  while (cupti_.next_record(loan.memory.data(), size, &record) == CUPTI_SUCCESS &&
         !(held && LacksItsEnd(*record))) {
    loan.read = record;
    // One kind may bring others with it, so only what is known to be ours alone is left out.
    if (Has(ours, record->kind) && !Has(loan.wanted, record->kind)) continue;
    const size_t bytes = SizeOf(record->kind);
    if (out_used_ + bytes > out_.size()) Exchange(Request());
    if (bytes == 0 || bytes > out_.size()) return;  // It has stopped, and knows that it has.
    const std::span<uint8_t> copy = out_.subspan(out_used_, bytes);
    std::memcpy(copy.data(), record, bytes);
    Translate(copy, now);
    out_used_ += bytes;
  }
}

void Relay::TranslateInPlace(std::span<uint8_t> records) {
  const Instant now = Now();
  CUpti_Activity* record = nullptr;
  while (cupti_.next_record(records.data(), records.size(), &record) == CUPTI_SUCCESS) {
    Translate({reinterpret_cast<uint8_t*>(record), SizeOf(record->kind)}, now);
  }
}

std::span<uint8_t> Relay::Request() const {
  uint8_t* memory = nullptr;
  size_t size = 0;
  size_t max_records = 0;
  if (request_ != nullptr) request_(&memory, &size, &max_records);
  return {memory, memory != nullptr ? size : 0};
}

void Relay::Exchange(std::span<uint8_t> next) {
  if (!out_.empty()) complete_(nullptr, 0, out_.data(), out_.size(), out_used_);
  out_ = next;
  out_used_ = 0;
}

}  // namespace gpurec::cuda
