#include "record/collector/snapshot.h"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "record/collector/recovery.h"
#include "trace/format/chunk_reader.h"

namespace gpurec::collector {
namespace {

constexpr auto kFlushDeadline = std::chrono::seconds(5);
constexpr auto kFlushPoll = std::chrono::milliseconds(2);

}  // namespace

void Snapshot(const ring::RingDirectory& directory, const std::string& trace_path, const File& to) {
  ring::Manifest& manifest = directory.manifest();
  const uint32_t wanted = ++manifest.flushes_wanted;
  const Time deadline = manifest.clock.Now() + kFlushDeadline;
  while (manifest.flushes_done < wanted && manifest.clock.Now() < deadline &&
         access(directory.path().c_str(), F_OK) == 0) {
    if (directory.TryLock()) {  // There is no collector to ask.
      Recover(directory, trace_path);
      break;
    }
    std::this_thread::sleep_for(kFlushPoll);
  }
  CopyChunks(File::Open(trace_path, O_RDONLY), to);
}

void CopyChunks(const File& trace, const File& to) {
  format::ChunkReader reader(trace);
  while (reader.NextHeader()) continue;
  trace.CopyTo(0, reader.offset(), to, 0);
}

}  // namespace gpurec::collector
