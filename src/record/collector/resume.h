#pragma once

#include <map>

#include "record/collector/progress.h"
#include "record/collector/trace_writer.h"

namespace gpurec::collector {

// Where a collector left off. As it is constructed, it stands for a trace with nothing in it.
struct ResumePoint {
  uint64_t offset = 0;  // The end of the last whole chunk.
  TraceWriter::State writer;
  std::map<uint32_t, Progress> progress;  // By process number.
};

// Reads the last segment of `trace`, and cuts off a chunk that was only partly written.
ResumePoint FindResumePoint(const File& trace);

}  // namespace gpurec::collector
