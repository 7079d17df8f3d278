#include "trace/format/chunk.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace gpurec::format {
namespace {

static_assert(std::endian::native == std::endian::little, "headers are stored as they lie");

template <class Header>
Bytes Join(const Header& header, ByteView rest) {
  Bytes bytes(sizeof(header) + rest.size());
  std::memcpy(bytes.data(), &header, sizeof(header));
  std::ranges::copy(rest, bytes.begin() + sizeof(header));
  return bytes;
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
  return Join(header, chunk.payload);
}

Bytes Serialize(const FileHeader& header) { return Join(header, {}); }

bool IsIntact(const ChunkHeader& header) {
  return header.sync == kSync && header.header_checksum == Checksum(header) &&
         header.payload_bytes <= kMaxPayloadBytes;
}

bool HasIntactPayload(const Chunk& chunk) {
  return chunk.header.payload_checksum == Checksum(chunk.payload);
}

}  // namespace gpurec::format
