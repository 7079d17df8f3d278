#include "ring/writer.h"

namespace gpurec::ring {
namespace {

// Each family has this share of the blocks to itself, so no flood can crowd it out.
constexpr size_t kOwnShare = 32;

}  // namespace

template <class Head>
bool RingWriter::AppendText(uint8_t type, const Head& head, std::string_view text) noexcept {
  const size_t size = sizeof(head) + text.size();
  if (!MakeRoom(RecordBytes(size))) return false;
  uint8_t* at = StartRecord(type, size);
  std::memcpy(at, &head, sizeof(head));
  text.copy(reinterpret_cast<char*>(at + sizeof(head)), text.size());
  Commit(size);
  return true;
}

bool RingWriter::Append(const event::Name& name) noexcept {
  return AppendText(event::Name::kType, NameHead{name.id, name.offset}, name.text);
}

bool RingWriter::Append(const event::CounterSection& piece) noexcept {
  return AppendText(event::CounterSection::kType, SectionHead{piece.set, piece.section},
                    piece.bytes);
}

bool RingWriter::MoveToNewBlock() noexcept {
  const uint64_t releases = ring_.header->releases.load(std::memory_order_acquire);
  if (releases == releases_when_full_) return false;

  const size_t own = ring_.blocks.size() / kOwnShare;
  const size_t common = ring_.blocks.size() - (own * kFamilyCount);
  Block* block = Claim(0, common);
  if (block == nullptr) block = Claim(common + (own * static_cast<size_t>(family_)), own);
  if (block == nullptr) {
    // The old block stays ours: it has the room that was promised to open calls.
    releases_when_full_ = releases;
    return false;
  }
  Seal();
  block_ = block;
  used_ = 0;
  return true;
}

// Takes the lowest free block, which keeps the memory in use small and warm.
Block* RingWriter::Claim(size_t first, size_t count) noexcept {
  for (size_t slot = first; slot < first + count; ++slot) {
    std::atomic<BlockState>& state = ring_.states[slot];
    BlockState expected = BlockState::kFree;
    if (state.load(std::memory_order_relaxed) != expected ||
        !state.compare_exchange_strong(expected, BlockState::kClaimed, std::memory_order_acquire)) {
      continue;
    }
    Block& block = ring_.blocks[slot];
    // The new number goes first, so that a reader who sees anything else change sees it too.
    block.sequence.store(ring_.header->claims.fetch_add(1, std::memory_order_acq_rel) + 1,
                         std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_release);
    block.committed.store(0, std::memory_order_relaxed);
    block.collected.store(0, std::memory_order_relaxed);
    block.thread.store(thread_, std::memory_order_relaxed);
    block.family.store(family_, std::memory_order_relaxed);
    state.store(BlockState::kOpen, std::memory_order_release);
    return &block;
  }
  return nullptr;
}

void RingWriter::Seal() noexcept {
  if (block_ == nullptr) return;
  const auto slot = static_cast<size_t>(block_ - ring_.blocks.data());
  ring_.states[slot].store(BlockState::kSealed, std::memory_order_release);
}

void CountLoss(const Ring& ring, event::LossKind kind, uint64_t count, Time time) noexcept {
  if (kind == event::LossKind::kUnknown) return;
  LossCounter& counter = ring.header->losses[static_cast<size_t>(kind)];
  if (counter.first_ns.load(std::memory_order_relaxed) == 0) {
    counter.first_ns.store(ToNs(time), std::memory_order_relaxed);
  }
  counter.last_ns.store(ToNs(time), std::memory_order_relaxed);
  counter.total.fetch_add(count, std::memory_order_release);
}

}  // namespace gpurec::ring
