#include "record/ring/reader.h"

#include <algorithm>

namespace gpurec::ring {
namespace {

template <class Event, class Head>
bool LoadText(ByteView bytes, Event& event) {
  Head head{};
  if (bytes.size() < sizeof(head)) return false;
  std::memcpy(&head, bytes.data(), sizeof(head));
  const ByteView text = bytes.subspan(sizeof(head));
  const auto [first, second] = head;
  event = {first, second, {reinterpret_cast<const char*>(text.data()), text.size()}};
  return true;
}

}  // namespace

std::vector<Extent> RingReader::Unread() const {
  // Looking at the last family first means that whatever it refers to is there for the later looks.
  std::vector<Extent> extents;
  for (size_t family = kFamilyCount; family-- > 0;) {
    FindUnread(static_cast<Family>(family), extents);
  }
  std::ranges::reverse(extents);
  return extents;
}

// Appends the newest first.
void RingReader::FindUnread(Family family, std::vector<Extent>& extents) const {
  // A block claimed during the scan waits for the next, or we could miss the end of its forerunner.
  const uint64_t claims = ring_.header->claims.load(std::memory_order_acquire);
  const auto first = std::ssize(extents);
  for (uint32_t slot = 0; slot < ring_.blocks.size(); ++slot) {
    const BlockState state = ring_.states[slot].load(std::memory_order_acquire);
    if (state != BlockState::kOpen && state != BlockState::kSealed) continue;
    const Block& block = ring_.blocks[slot];
    if (block.family.load(std::memory_order_relaxed) != family) continue;

    Extent extent{.slot = slot, .sealed = state == BlockState::kSealed};
    extent.sequence = block.sequence.load(std::memory_order_relaxed);
    extent.end =
        std::min<uint32_t>(block.committed.load(std::memory_order_acquire), Block::kCapacity);
    extent.begin = std::min(block.collected.load(std::memory_order_relaxed), extent.end);
    if (extent.sequence <= claims && (extent.begin < extent.end || extent.sealed)) {
      extents.push_back(extent);
    }
  }
  std::ranges::sort(extents.begin() + first, extents.end(), std::greater(), &Extent::sequence);
}

bool RingReader::Copy(const Extent& extent, Bytes& into) const {
  const Block& block = ring_.blocks[extent.slot];
  into.assign(block.records.begin() + extent.begin, block.records.begin() + extent.end);
  std::atomic_thread_fence(std::memory_order_acquire);
  return block.sequence.load(std::memory_order_relaxed) == extent.sequence;
}

void RingReader::ForEachUnread(const std::function<void(const Piece&)>& visit) const {
  Piece piece;
  for (const Extent& extent : Unread()) {
    piece.extent = extent;
    piece.intact = Copy(extent, piece.records);
    visit(piece);
  }
}

void RingReader::Release(const Extent& extent) const {
  ring_.blocks[extent.slot].collected.store(extent.end, std::memory_order_relaxed);
  if (!extent.sealed) return;
  ring_.states[extent.slot].store(BlockState::kFree, std::memory_order_release);
  ring_.header->releases.fetch_add(1, std::memory_order_release);
}

double RingReader::Backlog() const {
  const auto sealed = std::ranges::count_if(ring_.states, [](const auto& state) {
    return state.load(std::memory_order_relaxed) == BlockState::kSealed;
  });
  return static_cast<double>(sealed) / static_cast<double>(ring_.Capacity());
}

std::vector<event::Loss> RingReader::Losses() const {
  std::vector<event::Loss> losses;
  for (size_t kind = 0; kind < kLossCounters; ++kind) {
    const LossCounter& counter = ring_.header->losses[kind];
    const uint64_t total = counter.total.load(std::memory_order_acquire);
    if (total == 0) continue;
    const int64_t first = counter.first_ns.load(std::memory_order_relaxed);
    const int64_t last = counter.last_ns.load(std::memory_order_relaxed);
    losses.push_back({.start = TimeFromNs(first != 0 ? std::min(first, last) : last),
                      .end = TimeFromNs(last),
                      .total = total,
                      .kind = static_cast<event::LossKind>(kind)});
  }
  return losses;
}

void RingReader::Acknowledge(const event::Loss& loss) const {
  ring_.header->losses[static_cast<size_t>(loss.kind)].first_ns.store(0, std::memory_order_relaxed);
  ++ring_.header->releases;  // A writer that was refused pages then asks again.
}

std::optional<event::ProcessEnd> RingReader::Exit() const {
  const int64_t ns = ring_.header->exit_ns.load(std::memory_order_acquire);
  if (ns == 0) return std::nullopt;
  return event::ProcessEnd{.time = TimeFromNs(ns),
                           .ending = ring_.header->ending.load(std::memory_order_relaxed),
                           .code = ring_.header->exit_code.load(std::memory_order_relaxed)};
}

std::vector<event::Progress> RingReader::LastProgress() const {
  std::vector<event::Progress> marks;
  for (const uint64_t word : ring_.header->progress) {
    if (word != 0) marks.push_back(event::Progress::FromWord(word));
  }
  return marks;
}

std::optional<Time> RingReader::LastAlive() const {
  const int64_t ns = ring_.header->alive_ns.load(std::memory_order_relaxed);
  return ns > 0 ? std::optional(TimeFromNs(ns)) : std::nullopt;
}

bool LoadRecord(ByteView bytes, event::Name& name) {
  return LoadText<event::Name, NameHead>(bytes, name);
}

bool LoadRecord(ByteView bytes, event::CounterSection& piece) {
  return LoadText<event::CounterSection, SectionHead>(bytes, piece);
}

bool LoadRecord(ByteView bytes, event::ZoneRequest& request) {
  if (bytes.size() < sizeof(request.zone)) return false;
  std::memcpy(&request.zone, bytes.data(), sizeof(request.zone));
  const ByteView id = bytes.subspan(sizeof(request.zone));
  request.id = {reinterpret_cast<const char*>(id.data()), id.size()};
  return true;
}

}  // namespace gpurec::ring
