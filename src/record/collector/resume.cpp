#include "record/collector/resume.h"

#include <algorithm>
#include <utility>

#include "trace/format/chunk_reader.h"
#include "trace/format/decoder.h"

namespace gpurec::collector {
namespace {

using format::ChunkType;

struct Extents {
  uint64_t segment = 0;  // The start of the last segment whose checkpoint is known to be whole.
  uint64_t end = 0;      // The end of the last chunk worth keeping.
};

// Events follow a checkpoint only once all of it is written. A last segment with none is dropped.
Extents FindLastSegment(const File& trace) {
  format::ChunkReader reader(trace);
  Extents found;
  uint64_t latest_segment = reader.offset();
  while (const auto header = reader.NextHeader()) {
    if (header->type == ChunkType::kSegment) {
      latest_segment = reader.offset() - sizeof(format::ChunkHeader);
    } else if (header->type != ChunkType::kCheckpoint) {
      found = {.segment = latest_segment, .end = reader.offset()};
    }
  }
  return found;
}

}  // namespace

ResumePoint FindResumePoint(const File& trace) {
  const Extents last = FindLastSegment(trace);
  ResumePoint point{.offset = last.end};
  if (last.end < trace.Size()) trace.Truncate(last.end);
  if (last.end == 0) return point;
  point.writer.started = true;
  point.writer.segment_bytes = last.end - last.segment;

  format::ChunkReader reader(trace);
  format::Decoder decoder;
  reader.Seek(last.segment);
  while (const auto chunk = reader.Next()) {
    point.writer.latest_ns = std::max(point.writer.latest_ns, chunk->header.last_ns);
    if (chunk->payload.empty()) continue;
    Checkpoint& checkpoint = point.writer.checkpoints[chunk->header.process];
    Progress& progress = point.progress[chunk->header.process];
    try {
      decoder.Decode(chunk->payload, [&]<class Item>(const Item& item) {
        if constexpr (std::is_same_v<Item, format::Strand>) progress.Observe(item);
        checkpoint(item);
      });
    } catch (const format::MalformedChunk&) {
      continue;  // Readers report it.
    }
  }
  return point;
}

}  // namespace gpurec::collector
