#include "source/trace_source.h"

#include <utility>

#include "base/error.h"
#include "collector/recovery.h"

namespace gpurec::source {
namespace {

std::optional<ring::RingDirectory> RingsOf(const File& trace) {
  const std::optional<collector::RunIdentity> run = collector::IdentifyRun(trace);
  try {
    if (!run) return std::nullopt;
    auto directory = ring::RingDirectory::Open(run->ring_directory);
    if (!collector::IsTraceOf(directory.manifest(), trace)) return std::nullopt;
    return directory;
  } catch (const Error&) {
    return std::nullopt;  // As they should be, once a run is over.
  }
}

// False if the trace cannot be written, in which case the rings stay as they are.
bool TryToRecover(const ring::RingDirectory& directory, const File& trace) {
  try {
    collector::Recover(directory, trace.path());
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

TraceSource::TraceSource(File file, Rings rings, model::Builder& builder, format::Decoder& decoder)
    : catalog_(builder.catalog()),
      file_(std::move(file)),
      chunks_(file_),
      replay_(builder, decoder, file_.path()) {
  if (rings == Rings::kInclude) IncludeRings();
}

void TraceSource::IncludeRings() {
  const std::optional<ring::RingDirectory> directory = RingsOf(file_);
  if (!directory) return;
  TryToRecover(*directory, file_);
  leftovers_.emplace(*directory);
}

bool TraceSource::Step() {
  const std::optional<format::Chunk> chunk = chunks_.Next();
  replay_.NoteDamage(chunks_.TakeDamagedBytes());
  if (!chunk) return false;
  model::RunReplay::StrandObserver observer;
  if (leftovers_) observer = std::bind_front(&collector::Leftovers::Observe, &*leftovers_);
  replay_.Feed(*chunk, observer);

  const std::optional<Time> origin = catalog_.runs.front().start;
  if (!origin || chunk->header.type == format::ChunkType::kSegment) return true;
  // Only after the run's first events, which set its clock, and before any of a process.
  const std::optional<Duration> from = std::exchange(from_, std::nullopt);
  if (from && chunk->header.process == format::kRunItself) SkipTo(*origin + *from);
  if (to_ && replay_.Settled() > *origin + *to_) SkipTheRest();
  return true;
}

// To the last segment that has nothing at or after `time` before it.
void TraceSource::SkipTo(Time time) {
  format::ChunkReader scout = chunks_;
  while (const std::optional<format::ChunkHeader> header = scout.NextHeader()) {
    if (header->last_ns >= ToNs(time - replay_.shift())) return;
    if (header->type == format::ChunkType::kSegment) chunks_.Seek(scout.offset() - sizeof(*header));
  }
}

void TraceSource::SkipTheRest() {
  replay_.StopMakingRows();
  leftovers_.reset();
  for (format::ChunkReader scout = chunks_; const auto header = scout.NextHeader();) {
    if ((header->flags & format::kChunkNotable) != 0) {
      chunks_.Seek(scout.offset() - header->payload_bytes - sizeof(*header));
      if (const std::optional<format::Chunk> chunk = chunks_.Next()) replay_.Feed(*chunk);
    }
    chunks_.Seek(scout.offset());
  }
  to_.reset();
}

void TraceSource::Finish() {
  if (chunks_.EndsInDamage()) replay_.NoteDamage(file_.Size() - chunks_.offset());
  if (leftovers_) leftovers_->Emit([this](const format::Chunk& chunk) { replay_.Feed(chunk); });
  replay_.Finish();
}

}  // namespace gpurec::source
