#pragma once

#include <string>

#include "record/ring/directory.h"

// Copies of a trace that is still being written, each into an empty file. Failures throw Error.
namespace gpurec::collector {

// Of all that a run has recorded and kept up to now. It waits a few seconds for the collector.
void Snapshot(const ring::RingDirectory& directory, const std::string& trace_path, const File& to);

// Of the whole chunks that the file has now.
void CopyChunks(const File& trace, const File& to);

}  // namespace gpurec::collector
