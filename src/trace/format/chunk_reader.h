#pragma once

#include <array>
#include <optional>
#include <utility>

#include "base/file.h"
#include "trace/format/chunk.h"

namespace gpurec::format {

// Whether the file starts as a trace does. One cut inside its header counts, unless it is empty.
bool LooksLikeTrace(const File& file);

// Walks the intact chunks of a trace that may be damaged, cut short or still growing.
// Ownership: borrows `file`.
// Threads: one at a time.
class ChunkReader {
 public:
  // Throws Error unless this build can read `file`.
  explicit ChunkReader(const File& file);

  // Nothing at the end. It can be called again, and goes on if the file has grown.
  std::optional<Chunk> Next();

  // The same, without reading or checking the payload.
  std::optional<ChunkHeader> NextHeader();

  // The end of the last chunk returned, which is where the next is looked for.
  uint64_t offset() const { return offset_; }
  void Seek(uint64_t offset) { offset_ = offset; }

  // Moves on to the last segment that has nothing at or after `ns` before it, if there is one.
  // It reads little of what it passes over, and counts none of that as damage.
  void SeekSegmentBefore(int64_t ns);

  // How many bytes were passed over since the last call, for being no part of an intact chunk.
  uint64_t TakeDamagedBytes() { return std::exchange(damaged_bytes_, 0); }

  // At the end: whether what is left is something other than the start of a chunk.
  bool EndsInDamage() const;

 private:
  size_t Read(uint64_t offset, std::span<uint8_t> into);
  std::optional<ChunkHeader> HeaderAt(uint64_t offset);
  bool Fits(const std::optional<ChunkHeader>& header) const;
  std::optional<ChunkHeader> LookAfresh();
  void Forget();
  std::optional<uint64_t> FindHeader(uint64_t from) const;

  const File& file_;
  uint64_t offset_ = sizeof(FileHeader);
  uint64_t damaged_bytes_ = 0;

  // What was last seen of the file, which spares most system calls where chunks are small. The end
  // of a trace can be cut off and written again, so no damage is ever concluded from it.
  uint64_t size_ = 0;
  uint64_t glimpse_offset_ = 0;
  size_t glimpse_bytes_ = 0;
  std::array<uint8_t, 256> glimpse_{};
};

}  // namespace gpurec::format
