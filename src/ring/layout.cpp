#include "ring/layout.h"

namespace gpurec::ring {
namespace {

Ring Divide(std::span<uint8_t> memory) {
  const size_t slots = memory.size() / kBlockBytes;
  const size_t header_slots = (sizeof(RingHeader) + slots + kBlockBytes - 1) / kBlockBytes;
  const size_t count = slots - header_slots;
  return {
      .header = reinterpret_cast<RingHeader*>(memory.data()),
      .states = {reinterpret_cast<std::atomic<BlockState>*>(&memory[sizeof(RingHeader)]), count},
      .blocks = {reinterpret_cast<Block*>(&memory[header_slots * kBlockBytes]), count},
  };
}

}  // namespace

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

}  // namespace gpurec::ring
