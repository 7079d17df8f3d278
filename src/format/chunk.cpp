#include "format/chunk.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

namespace gpurec::format {
namespace {

static_assert(std::endian::native == std::endian::little, "headers are stored as they lie");

template <class Header>
Bytes BytesOf(const Header& header) {
  const auto bytes = std::bit_cast<std::array<uint8_t, sizeof(Header)>>(header);
  return {bytes.begin(), bytes.end()};
}

uint32_t Checksum(const ChunkHeader& header) {
  return XXH32(&header, offsetof(ChunkHeader, header_checksum), 0);
}

uint32_t Checksum(const Bytes& payload) { return XXH32(payload.data(), payload.size(), 0); }

}  // namespace

Bytes Serialize(const Chunk& chunk) {
  ChunkHeader header = chunk.header;
  header.payload_bytes = static_cast<uint32_t>(chunk.payload.size());
  header.payload_checksum = Checksum(chunk.payload);
  header.header_checksum = Checksum(header);
  Bytes bytes = BytesOf(header);
  bytes.insert(bytes.end(), chunk.payload.begin(), chunk.payload.end());
  return bytes;
}

Bytes Serialize(const FileHeader& header) { return BytesOf(header); }

bool IsIntact(const ChunkHeader& header) {
  return header.sync == kSync && header.header_checksum == Checksum(header) &&
         header.payload_bytes <= kMaxPayloadBytes;
}

bool HasIntactPayload(const Chunk& chunk) {
  return chunk.header.payload_checksum == Checksum(chunk.payload);
}

}  // namespace gpurec::format
