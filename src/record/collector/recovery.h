#pragma once

#include <optional>
#include <string>

#include "record/ring/directory.h"

namespace gpurec::collector {

// Whether the program of this run has ended, even if its launcher did not live to say so.
bool ProgramIsOver(const ring::Manifest& manifest);

// What the first events of a trace say about the run that wrote it.
struct RunIdentity {
  uint64_t id = 0;
  std::string ring_directory;
};

// Nothing if those events are missing.
std::optional<RunIdentity> IdentifyRun(const File& trace);

// Whether `trace` is the very file that this run writes: not a copy, nor a later file in its place.
bool IsTraceOf(const ring::Manifest& manifest, const File& trace);

// If no collector is at work on `directory`, moves what its rings hold into the trace at
// `trace_path`, and removes the directory if the run is over. It can be interrupted and repeated.
// Throws Error if that file is not the run's trace or cannot be written.
void Recover(const ring::RingDirectory& directory, const std::string& trace_path);

}  // namespace gpurec::collector
