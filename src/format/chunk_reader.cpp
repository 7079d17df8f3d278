#include "format/chunk_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace gpurec::format {
namespace {

template <class Header>
std::optional<Header> ReadHeader(const File& file, uint64_t offset) {
  Header header;
  const size_t size = file.ReadAt(offset, {reinterpret_cast<uint8_t*>(&header), sizeof(header)});
  if (size < sizeof(header)) return std::nullopt;
  return header;
}

}  // namespace

bool LooksLikeTrace(const File& file) {
  std::array<uint8_t, kMagic.size()> start{};
  const size_t size = file.ReadAt(0, start);
  return size > 0 && std::memcmp(start.data(), kMagic.data(), size) == 0;
}

ChunkReader::ChunkReader(const File& file) : file_(file) {
  if (file.Size() > 0 && !LooksLikeTrace(file)) {
    throw Error(fmt::format("{} is not a gpurec trace; record one with: gpurec run -- COMMAND",
                            file.path()));
  }
  const auto header = ReadHeader<FileHeader>(file, 0);
  if (header && header->version > kVersion) {
    throw Error(fmt::format("{} is format {} and this build reads up to {}; upgrade gpurec",
                            file.path(), header->version, kVersion));
  }
}

std::optional<Chunk> ChunkReader::Next() {
  while (const std::optional<ChunkHeader> header = NextHeader()) {
    Chunk chunk{.header = *header, .payload = Bytes(header->payload_bytes)};
    file_.ReadAt(offset_ - chunk.payload.size(), chunk.payload);
    if (HasIntactPayload(chunk)) return chunk;
    damaged_bytes_ += sizeof(ChunkHeader) + chunk.payload.size();
  }
  return std::nullopt;
}

std::optional<ChunkHeader> ChunkReader::NextHeader() {
  // Measured first, so that bytes which arrive while we look are not taken for damage.
  const uint64_t size = file_.Size();
  if (offset_ + sizeof(ChunkHeader) > size) return std::nullopt;
  std::optional<ChunkHeader> header = HeaderAt(offset_);
  if (!header) {
    const std::optional<uint64_t> found = FindHeader(offset_ + 1);
    if (!found) return std::nullopt;
    damaged_bytes_ += *found - offset_;
    offset_ = *found;
    header = HeaderAt(offset_);
  }
  if (!header || offset_ + sizeof(ChunkHeader) + header->payload_bytes > size) return std::nullopt;
  offset_ += sizeof(ChunkHeader) + header->payload_bytes;
  return header;
}

bool ChunkReader::EndsInDamage() const {
  const auto header = ReadHeader<ChunkHeader>(file_, offset_);
  return header && !IsIntact(*header);
}

std::optional<ChunkHeader> ChunkReader::HeaderAt(uint64_t offset) const {
  const auto header = ReadHeader<ChunkHeader>(file_, offset);
  return header && IsIntact(*header) ? header : std::nullopt;
}

std::optional<uint64_t> ChunkReader::FindHeader(uint64_t from) const {
  Bytes window(4 * kKiB);
  while (true) {
    const size_t size = file_.ReadAt(from, window);
    if (size < sizeof(ChunkHeader)) return std::nullopt;
    const size_t starts = size - sizeof(ChunkHeader) + 1;
    for (size_t at = 0; at < starts; ++at) {
      if (window[at] != kSync[0]) continue;
      ChunkHeader header;
      std::memcpy(&header, &window[at], sizeof(header));
      if (IsIntact(header)) return from + at;
    }
    from += starts;
  }
}

}  // namespace gpurec::format
