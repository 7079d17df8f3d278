#include "record/collector/recovery.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/process.h"
#include "record/collector/collector.h"
#include "record/collector/window.h"
#include "trace/format/chunk_reader.h"
#include "trace/format/decoder.h"

namespace gpurec::collector {

bool ProgramIsOver(const ring::Manifest& manifest) {
  return manifest.program_end_ns != 0 || manifest.session_over ||
         BirthOf(manifest.program_pid) != manifest.program_birth;
}

std::optional<RunIdentity> IdentifyRun(const File& trace) {
  format::ChunkReader reader(trace);
  Checkpoint first;
  while (!first.run()) {
    const std::optional<format::Chunk> chunk = reader.Next();
    if (!chunk || chunk->header.process != format::kRunItself) return std::nullopt;
    try {
      if (!chunk->payload.empty()) format::Decoder().Decode(chunk->payload, first);
    } catch (const Error&) {
      return std::nullopt;
    }
  }
  const std::optional<event::RunStart>& start = first.run();
  if (!start) return std::nullopt;
  const std::string* directory = first.names().Find(start->ring_directory);
  return RunIdentity{.id = start->id, .ring_directory = directory != nullptr ? *directory : ""};
}

bool IsTraceOf(const ring::Manifest& manifest, const File& trace) {
  if (trace.Identity() != manifest.trace && trace.Identity() != manifest.next_trace) return false;
  const std::optional<RunIdentity> run = IdentifyRun(trace);
  return run && run->id == manifest.run_id;
}

void Recover(const ring::RingDirectory& directory, const std::string& trace_path) {
  const std::optional<File> lock = directory.TryLock();
  if (!lock) return;
  const File trace = File::Open(trace_path, O_RDWR);
  if (!IsTraceOf(directory.manifest(), trace)) {
    throw Error(trace_path + " is not the trace of the rings in " + directory.path());
  }
  ResumePoint point = FindResumePoint(trace);
  WindowSink sink(directory, trace);
  Collector collector(directory, sink, std::move(point));
  const bool over = ProgramIsOver(directory.manifest());
  collector.Poll(Collector::Flush::kEverything);
  if (over && collector.live_processes() == 0) collector.Finish();
}

}  // namespace gpurec::collector
