#include "trace/format/chunk_reader.h"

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
  bool afresh = false;
  while (const std::optional<ChunkHeader> header = NextHeader()) {
    Chunk chunk{.header = *header, .payload = Bytes(header->payload_bytes)};
    Read(offset_ - chunk.payload.size(), chunk.payload);
    if (HasIntactPayload(chunk)) return chunk;
    const size_t bytes = sizeof(ChunkHeader) + chunk.payload.size();
    if (std::exchange(afresh, true)) {
      damaged_bytes_ += bytes;
    } else {
      offset_ -= bytes;  // It may have been cut off since the file was measured.
    }
    Forget();
  }
  return std::nullopt;
}

std::optional<ChunkHeader> ChunkReader::NextHeader() {
  std::optional<ChunkHeader> header = offset_ < size_ ? HeaderAt(offset_) : std::nullopt;
  if (!Fits(header)) header = LookAfresh();
  if (!header || !Fits(header)) return std::nullopt;
  offset_ += sizeof(ChunkHeader) + header->payload_bytes;
  return header;
}

// A segment's time is the latest before it, so the times of segments rise and can be bisected.
void ChunkReader::SeekSegmentBefore(int64_t ns) {
  ChunkReader scout = *this;
  for (uint64_t low = offset_, high = file_.Size(); low < high;) {
    const uint64_t middle = low + ((high - low) / 2);
    scout.Seek(middle);
    std::optional<ChunkHeader> header = scout.NextHeader();
    while (header && header->type != ChunkType::kSegment && header->last_ns < ns &&
           scout.offset() < high) {
      header = scout.NextHeader();
    }
    if (header && header->type == ChunkType::kSegment && header->last_ns < ns) {
      offset_ = scout.offset() - header->payload_bytes - sizeof(ChunkHeader);
      low = scout.offset();
    } else {
      high = middle;
    }
  }
}

bool ChunkReader::EndsInDamage() const {
  const auto header = ReadHeader<ChunkHeader>(file_, offset_);
  return header && !IsIntact(*header);
}

size_t ChunkReader::Read(uint64_t offset, std::span<uint8_t> into) {
  if (into.size() > glimpse_.size()) return file_.ReadAt(offset, into);
  if (offset < glimpse_offset_ || offset + into.size() > glimpse_offset_ + glimpse_bytes_) {
    glimpse_bytes_ = file_.ReadAt(offset, glimpse_);
    glimpse_offset_ = offset;
  }
  const size_t skipped = offset - glimpse_offset_;
  const size_t size = std::min(into.size(), glimpse_bytes_ - skipped);
  std::copy_n(glimpse_.data() + skipped, size, into.data());
  return size;
}

std::optional<ChunkHeader> ChunkReader::HeaderAt(uint64_t offset) {
  ChunkHeader header;
  const size_t size = Read(offset, {reinterpret_cast<uint8_t*>(&header), sizeof(header)});
  return size == sizeof(header) && IsIntact(header) ? std::optional(header) : std::nullopt;
}

bool ChunkReader::Fits(const std::optional<ChunkHeader>& header) const {
  return header && offset_ + sizeof(ChunkHeader) + header->payload_bytes <= size_;
}

// The next intact header in the file as it is now.
std::optional<ChunkHeader> ChunkReader::LookAfresh() {
  Forget();
  // Measured first, so that bytes which arrive while we look are not taken for damage.
  size_ = file_.Size();
  if (offset_ + sizeof(ChunkHeader) > size_) return std::nullopt;
  if (const std::optional<ChunkHeader> header = HeaderAt(offset_)) return header;
  const std::optional<uint64_t> found = FindHeader(offset_ + 1);
  if (!found) return std::nullopt;
  damaged_bytes_ += *found - offset_;
  offset_ = *found;
  return HeaderAt(offset_);
}

void ChunkReader::Forget() { size_ = glimpse_bytes_ = 0; }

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
