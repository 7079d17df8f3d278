#include "record/collector/leftovers.h"

#include "base/error.h"
#include "record/ring/holding_writer.h"
#include "trace/format/encoder.h"

namespace gpurec::collector {

Leftovers::Leftovers(const ring::RingDirectory& directory) {
  for (const uint32_t number : directory.ListRings()) {
    try {
      processes_.emplace(number, CopyRing(directory.OpenRing(number)));
    } catch (const Error&) {
      continue;  // The collector has just finished with it, or will say what is wrong with it.
    }
  }
}

Leftovers::Process Leftovers::CopyRing(const File& file) {
  const ring::MappedRing mapped = ring::RingDirectory::MapRing(file);
  const ring::RingReader reader(mapped.ring);
  Process process;
  if (!file.IsLockedElsewhere()) {
    ring::PublishHeld(mapped.ring);
    process.end = reader.Exit().value_or(event::ProcessEnd{.ending = event::Ending::kAbrupt});
  }
  reader.ForEachUnread([&](const ring::Piece& piece) { process.pieces.push_back(piece); });
  process.losses = reader.Losses();
  return process;
}

void Leftovers::Observe(uint32_t process, const format::Strand& strand) {
  if (const auto found = processes_.find(process); found != processes_.end()) {
    found->second.stored.Observe(strand);
  }
}

void Leftovers::Emit(const std::function<void(const format::Chunk&)>& emit) const {
  format::Encoder encoder;
  for (const auto& [number, process] : processes_) {
    for (const ring::Piece& piece : process.pieces) {
      process.stored.ForEachFresh(piece, [&](const auto& item) { encoder.Add(item); });
      if (encoder.IsFull()) emit(encoder.Finish(format::ChunkType::kEvents, number));
    }
    for (const event::Loss& loss : process.losses) encoder.Add(loss);
    if (process.end) encoder.Add(*process.end);
    if (!encoder.empty()) emit(encoder.Finish(format::ChunkType::kEvents, number));
  }
}

}  // namespace gpurec::collector
