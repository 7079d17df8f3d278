#include "record/sources/cuda/cupti/buffers.h"

#include <algorithm>
#include <cstring>

namespace gpurec::cuda {

std::span<uint8_t> Buffers::Lend() noexcept {
  const std::scoped_lock lock(mutex_);
  if (lent_.size() >= kMaxLent) return {};
  try {
    if (spare_.empty()) spare_.push_back({.memory = Mapping::Anonymous(kBufferBytes)});
  } catch (const std::exception&) {
    return {};
  }
  lent_.splice(lent_.end(), spare_, spare_.begin());
  lent_.back().round = round_;
  return lent_.back().memory.bytes();
}

void Buffers::TakeBack(const uint8_t* memory, size_t filled) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(
      lent_, memory, [](const Buffer& buffer) { return buffer.memory.bytes().data(); });
  if (found != lent_.end()) found->filled = std::min(filled, kBufferBytes);
}

std::vector<Buffers::Loan> Buffers::Survey() {
  std::vector<Loan> loans;
  const std::scoped_lock lock(mutex_);
  for (Buffer& buffer : lent_) loans.push_back({&buffer, buffer.filled, buffer.round < round_});
  ++round_;
  return loans;
}

uint64_t Buffers::round() {
  const std::scoped_lock lock(mutex_);
  return round_;
}

bool Buffers::IsDoneWith(uint64_t round) {
  const std::scoped_lock lock(mutex_);
  return lent_.empty() || lent_.front().round > round;
}

void Buffers::Recycle(const Loan& loan) {
  std::memset(loan.buffer->memory.bytes().data(), 0, loan.filled.value_or(kBufferBytes));
  loan.buffer->read = nullptr;
  std::list<Buffer> surplus;  // Unmapped once the lock is released.
  const std::scoped_lock lock(mutex_);
  loan.buffer->filled.reset();
  std::list<Buffer>& to = spare_.size() < kMaxSpare ? spare_ : surplus;
  to.splice(to.begin(), lent_, std::ranges::find(lent_, loan.buffer, [](Buffer& b) { return &b; }));
}

}  // namespace gpurec::cuda
