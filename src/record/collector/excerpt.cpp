#include "record/collector/excerpt.h"

#include <algorithm>

#include "record/collector/trace_writer.h"
#include "trace/format/chunk_reader.h"
#include "trace/format/decoder.h"

namespace gpurec::collector {
namespace {

// What a writer would know once it had written these, which begin with a segment.
TraceWriter::State StateAfter(std::span<const StoredChunk> chunks) {
  TraceWriter::State state;
  format::Decoder decoder;
  for (const StoredChunk& chunk : chunks) {
    state.latest_ns = std::max(state.latest_ns, chunk.header.last_ns);
    Bytes payload(chunk.header.payload_bytes);
    chunk.file->ReadAt(chunk.offset + sizeof(chunk.header), payload);
    if (!payload.empty()) decoder.Decode(payload, state.checkpoints[chunk.header.process]);
  }
  Checkpoint& run = state.checkpoints[format::kRunItself];
  for (auto& [process, checkpoint] : state.checkpoints) checkpoint.MoveTotalsTo(run);
  std::erase_if(state.checkpoints, [](const auto& each) {
    return each.first != format::kRunItself && each.second.ended();
  });
  return state;
}

}  // namespace

void WriteExcerpt(std::span<const StoredChunk> chunks, size_t first, const File& to) {
  FileSink sink(to, 0);
  if (first == 0) {
    sink.Append(format::Serialize(format::FileHeader()), 0);
  } else {
    TraceWriter(sink, StateAfter(chunks.first(first))).Drain();
  }
  for (uint64_t end = to.Size(); const StoredChunk& chunk : chunks.subspan(first)) {
    chunk.file->CopyTo(chunk.offset, chunk.bytes(), to, end);
    end += chunk.bytes();
  }
}

void AppendTriggers(std::span<const event::Trigger> triggers, const File& to) {
  format::Encoder encoder;
  for (const event::Trigger& trigger : triggers) encoder.Add(trigger);
  format::Chunk chunk = encoder.Finish(format::ChunkType::kEvents, format::kRunItself);
  chunk.header.flags |= format::kChunkNotable;
  to.WriteAt(to.Size(), format::Serialize(chunk));
}

std::vector<event::Trigger> ReadTriggers(const File& trace) {
  format::ChunkReader reader(trace);
  uint64_t last = reader.offset();
  for (uint64_t start = last; reader.NextHeader(); start = reader.offset()) last = start;
  reader.Seek(last);
  std::vector<event::Trigger> triggers;
  const std::optional<format::Chunk> chunk = reader.Next();
  if (!chunk || chunk->header.process != format::kRunItself || chunk->payload.empty()) return {};
  format::Decoder().Decode(chunk->payload, [&]<class Item>(const Item& item) {
    if constexpr (std::is_same_v<Item, event::Trigger>)
      triggers.push_back({item.start, item.end, item.excess_ns, item.likeness, item.kind});
  });
  return triggers;
}

}  // namespace gpurec::collector
