#pragma once

#include <memory>
#include <span>

#include "base/file.h"
#include "trace/event/save_events.h"
#include "trace/format/chunk.h"

// Windows of a run, as traces of their own. Failures throw Error.
namespace gpurec::collector {

// A chunk that lies in a file, which may no longer have a name.
struct StoredChunk {
  std::shared_ptr<const File> file;
  uint64_t offset = 0;
  format::ChunkHeader header;

  uint64_t bytes() const { return sizeof(header) + header.payload_bytes; }
};

// Writes `chunks` into an empty file. The first is a segment's. Of those before `first`, only what
// they leave open is kept.
void WriteExcerpt(std::span<const StoredChunk> chunks, size_t first, const File& to);

// Ends an excerpt with the reasons for it.
void AppendTriggers(std::span<const event::Trigger> triggers, const File& to);

// Those reasons, with no texts. Empty for any other file.
std::vector<event::Trigger> ReadTriggers(const File& trace);

}  // namespace gpurec::collector
