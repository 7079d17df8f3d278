#include "record/ring/layout.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

namespace gpurec::ring {
namespace {

constexpr size_t kSmallestPageBytes = 4 * kKiB;

// Only rings with fewer blocks than this may take the last quarter of a budget, so that a process
// which comes late still gets enough to work with.
constexpr uint32_t kFirstBlocks = 24;

Ring Divide(std::span<uint8_t> memory) {
  const size_t header_bytes = Ring::HeaderBytes(memory.size());
  const size_t count = (memory.size() - header_bytes) / kBlockBytes;
  return {
      .header = reinterpret_cast<RingHeader*>(memory.data()),
      .states = {reinterpret_cast<std::atomic<BlockState>*>(&memory[sizeof(RingHeader)]), count},
      .blocks = {reinterpret_cast<Block*>(&memory[header_bytes]), count},
  };
}

// The kernel makes the first store to each page. On a full file system it answers with an error
// where a store of ours would raise SIGBUS, and unlike fallocate this needs no descriptor.
bool Touch(Block& block) {
  const int saved_errno = errno;
  bool touched = true;
  for (size_t at = 0; touched && at < Block::kCapacity; at += kSmallestPageBytes) {
    touched = syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &block.records[at]) == 0;
  }
  errno = saved_errno;
  return touched;
}

bool GivePages(const Ring& ring, size_t slot) {
  const int64_t ceiling = ring.header->backed < kFirstBlocks ? ring.ceiling : ring.ceiling / 4 * 3;
  if (ring.budget == nullptr || ring.budget->Take(kBlockBytes, ceiling)) {
    if (Touch(ring.blocks[slot])) {
      ++ring.header->backed;
      return true;
    }
    if (ring.budget != nullptr) ring.budget->taken -= kBlockBytes;
  }
  ring.header->hindrance = ENOSPC;
  return false;
}

}  // namespace

size_t Ring::HeaderBytes(size_t ring_bytes) {
  const size_t bytes = sizeof(RingHeader) + (ring_bytes / kBlockBytes);
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

Ring Ring::Format(std::span<uint8_t> memory) {
  const Ring ring = Divide(memory);
  ring.header->magic = kRingMagic;
  ring.header->version = kRingVersion;
  ring.header->block_count = static_cast<uint32_t>(ring.blocks.size());
  return ring;
}

std::optional<Ring> Ring::Attach(std::span<uint8_t> memory) {
  if (memory.size() < kMinRingBytes || memory.size() > kMaxRingBytes) return std::nullopt;
  const Ring ring = Divide(memory);
  if (ring.header->magic != kRingMagic || ring.header->version != kRingVersion ||
      ring.header->block_count != ring.blocks.size()) {
    return std::nullopt;
  }
  return ring;
}

// The lowest, which keeps the memory in use small and warm.
std::optional<size_t> Ring::Claim(size_t first, size_t count) const noexcept {
  bool can_grow = true;
  for (size_t slot = first; slot < first + count; ++slot) {
    std::atomic<BlockState>& state = states[slot];
    BlockState was = state.load(std::memory_order_relaxed);
    const bool blank = was == BlockState::kBlank;
    if (!(blank ? can_grow : was == BlockState::kFree) ||
        !state.compare_exchange_strong(was, BlockState::kClaimed, std::memory_order_acquire)) {
      continue;
    }
    if (!blank || GivePages(*this, slot)) return slot;
    state.store(BlockState::kBlank, std::memory_order_release);
    can_grow = false;
  }
  return std::nullopt;
}

bool Ring::Warm(size_t count) const noexcept {
  for (size_t slot = 0; slot < count; ++slot) {
    if (Claim(slot, 1)) states[slot].store(BlockState::kFree, std::memory_order_release);
    if (states[slot] == BlockState::kBlank) return false;
  }
  return true;
}

size_t Ring::Capacity() const noexcept {
  if (header->hindrance == 0) return blocks.size();
  return std::min(blocks.size(), std::max<size_t>(header->backed, kMinRingBytes / kBlockBytes));
}

}  // namespace gpurec::ring
