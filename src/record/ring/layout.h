#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/units.h"
#include "record/ring/budget.h"
#include "trace/event/events.h"

// The shared memory between one traced process and the collector:
//
//   RingHeader | one BlockState for each block | padding | Block | Block | ...
//
// A writer claims a block, appends records to it and seals it; the collector frees it once those
// records are in the trace. A block has no pages until it is first claimed.
namespace gpurec::ring {

constexpr uint64_t kRingMagic = 0x474e4952'43455247;  // "GRECRING"

// Rings do not outlive a boot, so only the build that wrote one needs to read it. The version
// follows from the events' types and sizes. Any other change to a ring needs a new first number.
constexpr uint32_t kRingVersion = [] {
  uint32_t version = 10;
  event::Recorded::ForEach([&]<class Event>(Event) {
    version = (((version * 257) + Event::kType) * 257) + uint32_t{sizeof(Event)};
  });
  return version;
}();

constexpr size_t kBlockBytes = 8 * kKiB;
constexpr size_t kMinRingBytes = 512 * kKiB;
constexpr size_t kDefaultRingBytes = 16 * kMiB;
constexpr size_t kMaxRingBytes = 1024 * kMiB;

// A block holds events of one family. Events refer only to those of earlier families.
enum class Family : uint8_t {
  kDefinitions,
  kCounters,
  kMemory,
  kQueueEvents,
  kMemoryEvents,
  kZones,
  kCalls,
  kOps
};
constexpr size_t kFamilyCount = 8;

enum class BlockState : uint8_t {
  kBlank,  // It has no pages, and a store to it could raise SIGBUS.
  kFree,
  kClaimed,
  kSpare,  // Set aside for ends that a writer has promised room to.
  kOpen,
  kSealed,
  kHeld  // A HoldingWriter has yet to publish any of it.
};

struct RecordHeader {
  uint32_t thread;
  uint16_t type;
  uint16_t size_bytes;  // Of the event that follows, without the padding after it.
};

constexpr size_t RecordBytes(size_t event_bytes) {
  return sizeof(RecordHeader) + ((event_bytes + 7) / 8 * 8);
}

// How an event::Name begins in a ring. Its text follows.
struct NameHead {
  event::NameId id;
  uint32_t offset;
};

// How an event::CounterSection begins. Its bytes follow.
struct SectionHead {
  event::CounterSetId set;
  event::Section section;
};

// An event::Launch of one kernel that has no sample, mark or origin, in less than half the room.
// Whoever reads a ring gets the Launch.
struct PlainLaunch {
  event::Launch Expand() const {
    return {.time = time,
            .id = id,
            .call = call,
            .name = name,
            .device = event::DeviceId{device},
            .stream = stream,
            .kind = event::OpKind::kKernel,
            .ordering = event::Ordering::kInOrder,
            .cohort = cohort};
  }

  Time time;
  event::LaunchId id{};
  event::NameId call{};
  event::NameId name{};
  event::StreamId stream{};
  uint16_t device = 0;
  event::CohortId cohort{};

  static constexpr uint8_t kType = UINT8_MAX;
};
static_assert(sizeof(PlainLaunch) == 32 && event::Device::kMaxCount < UINT16_MAX);

struct Block {
  static constexpr size_t kCapacity = kBlockBytes - 32;

  // Of a HoldingWriter: where its records end, and how many more it has had no room for.
  struct alignas(8) Held {
    uint32_t bytes;
    uint32_t unwritten;
  };

  std::atomic<uint64_t> sequence;   // Which claim of the ring this is, from 1.
  std::atomic<uint32_t> committed;  // Bytes of whole records.
  std::atomic<uint32_t> collected;  // Bytes that are in the trace.
  std::atomic<Family> family;
  std::atomic<Held> held;
  alignas(32) std::array<uint8_t, kCapacity> records;
};

struct alignas(64) LossCounter {
  std::atomic<uint64_t> total;
  std::atomic<int64_t> first_ns;  // Since the collector last cleared it.
  std::atomic<int64_t> last_ns;
};

constexpr size_t kLossCounters = 48;
constexpr size_t kProgressWords = 128;

struct RingHeader {
  uint64_t magic;
  uint32_t version;
  uint32_t block_count;
  std::atomic<uint64_t> claims;
  std::atomic<uint64_t> releases;
  std::atomic<int64_t> exit_ns;   // Not 0 once the process has ended in good order.
  std::atomic<int64_t> alive_ns;  // Not 0 if a backend says now and then that it still runs.
  std::atomic<int32_t> exit_code;
  std::atomic<event::Ending> ending;
  std::atomic<uint8_t> hindrance;  // The errno of what keeps the ring smaller than was asked.
  std::atomic<uint32_t> backed;    // How many blocks have pages.
  std::atomic<uint32_t> owners;    // How many are held by one thread each.
  std::array<LossCounter, kLossCounters> losses;  // By event::LossKind.

  // Each is 0 or an event::Progress. GPUs store them, so they are right up to a sudden death.
  std::array<std::atomic<uint64_t>, kProgressWords> progress;
};

static_assert(sizeof(RecordHeader) == 8 && sizeof(NameHead) == 8);
static_assert(sizeof(Block) == kBlockBytes && offsetof(Block, records) == 32);
static_assert(sizeof(RingHeader) == 64 + (kLossCounters * 64) + (kProgressWords * 8));
static_assert(std::atomic<uint64_t>::is_always_lock_free);

// The parts of a ring. Their bounds come from the size of the memory, never from its contents.
// Ownership: borrows the memory and the budget.
struct Ring {
  // What comes before the blocks in a ring of this size.
  static size_t HeaderBytes(size_t ring_bytes);

  // Lays out zeroed memory of at least kMinRingBytes, of which only the header needs pages.
  static Ring Format(std::span<uint8_t> memory);

  // Nothing unless `memory` holds a ring of this version.
  static std::optional<Ring> Attach(std::span<uint8_t> memory);

  // Takes the lowest block that is free or can be given pages, among `count` from `first`.
  std::optional<size_t> Claim(size_t first, size_t count) const noexcept;

  // Takes one that all families share, or else one of the few that each has to itself, so that no
  // flood can crowd it out.
  std::optional<size_t> ClaimFor(Family family) const noexcept {
    const size_t own = blocks.size() / 32;
    const size_t common = blocks.size() - (own * kFamilyCount);
    const std::optional<size_t> slot = Claim(0, common);
    return slot ? slot : Claim(common + (own * static_cast<size_t>(family)), own);
  }

  // Gives pages to the first `count` blocks now. False if there was no room for them all.
  bool Warm(size_t count) const noexcept;

  // How many blocks it can count on.
  size_t Capacity() const noexcept;

  RingHeader* header;
  std::span<std::atomic<BlockState>> states;
  std::span<Block> blocks;
  Budget* budget = nullptr;  // That new pages are charged to,
  int64_t ceiling = 0;       // and how much of it may be taken before this ring stops growing.
};

}  // namespace gpurec::ring
