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
    : file_(std::move(file)), chunks_(file_), replay_(builder, decoder, file_.path()) {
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
  return true;
}

void TraceSource::Finish() {
  if (chunks_.EndsInDamage()) replay_.NoteDamage(file_.Size() - chunks_.offset());
  if (leftovers_) leftovers_->Emit([this](const format::Chunk& chunk) { replay_.Feed(chunk); });
  replay_.Finish();
}

}  // namespace gpurec::source
