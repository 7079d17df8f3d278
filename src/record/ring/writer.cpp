#include "record/ring/writer.h"

#include <utility>

namespace gpurec::ring {
namespace {

// Each family has this share of the blocks to itself, so no flood can crowd it out.
constexpr size_t kOwnShare = 32;

// No writer sets aside more than this share of them.
constexpr size_t kSpareShare = 4;

}  // namespace

RingWriter::~RingWriter() {
  Seal();
  while (const auto slot = TakeSpare()) ring_.states[*slot] = BlockState::kFree;
}

template <class Head>
bool RingWriter::AppendText(uint8_t type, const Head& head, std::string_view text) noexcept {
  const size_t size = sizeof(head) + text.size();
  if (!MakeRoom(RecordBytes(size))) return false;
  uint8_t* at = StartRecord(type, size);
  std::memcpy(at, &head, sizeof(head));
  text.copy(reinterpret_cast<char*>(at + sizeof(head)), text.size());
  Commit(*block_, used_ + RecordBytes(size));
  return true;
}

bool RingWriter::Append(const event::Name& name) noexcept {
  return AppendText(event::Name::kType, NameHead{name.id, name.offset}, name.text);
}

bool RingWriter::Append(const event::CounterSection& piece) noexcept {
  return AppendText(event::CounterSection::kType, SectionHead{piece.set, piece.section},
                    piece.bytes);
}

bool RingWriter::Append(const event::ZoneRequest& request) noexcept {
  return AppendText(event::ZoneRequest::kType, request.zone, request.id);
}

bool RingWriter::Promise(size_t bytes) noexcept {
  // With no block, it asks for one even for no bytes.
  if (promised_ + bytes > kPromisedBySpare || !MakeRoom(bytes + 1)) return false;
  promised_ += bytes;
  return true;
}

// If there is none, the old block stays ours: it has the room that was promised to open calls.
bool RingWriter::MoveToNewBlock() noexcept {
  const std::optional<size_t> slot = Claim();
  if (slot) MoveTo(*slot);
  return slot.has_value();
}

bool RingWriter::AddSpare() noexcept {
  const auto slot = spares_ < ring_.Capacity() / kSpareShare ? Claim() : std::nullopt;
  if (!slot) return false;
  ring_.blocks[*slot].committed = std::exchange(last_spare_, static_cast<uint32_t>(*slot));
  ring_.states[*slot] = BlockState::kSpare;
  ++spares_;
  promised_ -= kPromisedBySpare;
  return true;
}

bool RingWriter::MoveToSpare() noexcept {
  const std::optional<size_t> slot = TakeSpare();
  if (!slot) return false;
  MoveTo(*slot);
  promised_ += kPromisedBySpare;
  return true;
}

std::optional<size_t> RingWriter::Claim() noexcept {
  const uint64_t releases = ring_.header->releases.load(std::memory_order_acquire);
  if (releases == releases_when_full_) return std::nullopt;

  const size_t own = ring_.blocks.size() / kOwnShare;
  const size_t common = ring_.blocks.size() - (own * kFamilyCount);
  std::optional<size_t> slot = ring_.Claim(0, common);
  if (!slot) slot = ring_.Claim(common + (own * static_cast<size_t>(family_)), own);
  if (!slot) releases_when_full_ = releases;
  return slot;
}

std::optional<size_t> RingWriter::TakeSpare() noexcept {
  const size_t slot = last_spare_;
  if (spares_ == 0 || slot >= ring_.states.size() || ring_.states[slot] != BlockState::kSpare) {
    return std::nullopt;
  }
  --spares_;
  last_spare_ = ring_.blocks[slot].committed;
  return slot;
}

void RingWriter::MoveTo(size_t slot) noexcept {
  Block& block = ring_.blocks[slot];
  // The new number goes first, so that a reader who sees anything else change sees it too.
  block.sequence.store(ring_.header->claims.fetch_add(1, std::memory_order_acq_rel) + 1,
                       std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_release);
  block.committed.store(0, std::memory_order_relaxed);
  block.collected.store(0, std::memory_order_relaxed);
  block.family.store(family_, std::memory_order_relaxed);
  ring_.states[slot].store(BlockState::kOpen, std::memory_order_release);
  Seal();
  block_ = &block;
  used_ = 0;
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
