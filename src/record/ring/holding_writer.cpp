#include "record/ring/holding_writer.h"

#include <algorithm>
#include <new>

namespace gpurec::ring {
namespace {

// No family holds records back in more than this share of the blocks.
constexpr size_t kHeldShare = 8;

LossCounter& CounterOf(const Ring& ring, Family family) {
  using enum event::LossKind;
  const auto kind = family == Family::kQueueEvents ? kQueueEventsUnflushed : kMemoryEventsUnflushed;
  return ring.header->losses[static_cast<size_t>(kind)];
}

void PublishFamily(const Ring& ring, Family family) {
  uint64_t newest = 0;
  uint32_t unwritten = 0;
  for (size_t slot = 0; slot < ring.blocks.size(); ++slot) {
    BlockState state = ring.states[slot];
    if (state != BlockState::kOpen && state != BlockState::kHeld) continue;
    Block& block = ring.blocks[slot];
    if (block.family != family) continue;
    const Block::Held held = block.held;
    block.committed = std::max(block.committed.load(), held.bytes);
    ring.states[slot].compare_exchange_strong(state, BlockState::kOpen);
    if (block.sequence < newest) continue;
    newest = block.sequence;
    unwritten = held.unwritten;
  }
  CounterOf(ring, family).total = unwritten;
}

}  // namespace

bool HoldingWriter::MakeRoom(size_t event_bytes, Purpose purpose) noexcept {
  if (has_block() && held_.bytes + RecordBytes(event_bytes) <= Block::kCapacity) return true;
  if (purpose == Purpose::kHold && slots_.size() > ring_.Capacity() / kHeldShare) return false;
  try {
    if (slots_.size() == slots_.capacity()) slots_.reserve((2 * slots_.size()) + 1);
  } catch (const std::bad_alloc&) {
    return false;
  }
  const std::optional<size_t> slot = ring_.ClaimFor(family_);
  if (!slot) return false;
  Block& block = ring_.blocks[*slot];
  // The new number goes first, so that a reader who sees anything else change sees it too.
  block.sequence = ++ring_.header->claims;
  block.committed = block.collected = 0;
  block.family = family_;
  slots_.push_back(*slot);
  Store({.bytes = 0, .unwritten = held_.unwritten});
  ring_.states[*slot] = slots_.size() == 1 ? BlockState::kOpen : BlockState::kHeld;
  return true;
}

void HoldingWriter::Postpone(Time time) noexcept {
  LossCounter& counter = CounterOf(ring_, family_);  // Nobody reads it while its total is 0.
  if (held_.unwritten == 0) counter.first_ns.store(ToNs(time), std::memory_order_relaxed);
  counter.last_ns.store(ToNs(time), std::memory_order_relaxed);
  Store({.bytes = held_.bytes, .unwritten = held_.unwritten + 1});
}

void HoldingWriter::Publish() noexcept {
  for (const size_t slot : slots_) {
    Block& block = ring_.blocks[slot];
    block.committed.store(block.held.load().bytes, std::memory_order_release);
    const BlockState state = slot == slots_.back() ? BlockState::kOpen : BlockState::kSealed;
    ring_.states[slot].store(state, std::memory_order_release);
  }
  if (has_block()) slots_.erase(slots_.begin(), slots_.end() - 1);
}

void HoldingWriter::Discard() noexcept {
  for (; slots_.size() > 1; slots_.pop_back()) {
    ring_.states[slots_.back()] = BlockState::kFree;
    ++ring_.header->releases;
  }
  const uint32_t published = has_block() ? ring_.blocks[slots_.back()].committed.load() : 0;
  Store({.bytes = std::min<uint32_t>(published, Block::kCapacity), .unwritten = 0});
}

void HoldingWriter::Store(Block::Held held) noexcept {
  held_ = held;
  if (has_block()) ring_.blocks[slots_.back()].held.store(held, std::memory_order_release);
}

void PublishHeld(const Ring& ring) {
  for (const Family family : {Family::kQueueEvents, Family::kMemoryEvents})
    PublishFamily(ring, family);
}

}  // namespace gpurec::ring
