#include "launch/control.h"

#include <fcntl.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "base/error.h"
#include "collector/recovery.h"
#include "format/chunk_reader.h"

namespace gpurec::launch {
namespace {

constexpr auto kFlushDeadline = std::chrono::seconds(5);
constexpr auto kFlushPoll = std::chrono::milliseconds(2);

ring::RingDirectory FindRings(const std::string& path) {
  const File trace = File::Open(path, O_RDONLY | O_NONBLOCK);
  if (!S_ISREG(trace.Status().st_mode))
    throw Error(path + " is not a file; name the trace that gpurec run is writing");
  const std::optional<collector::RunIdentity> run = collector::IdentifyRun(trace);
  const std::string not_live =
      path + " is not being recorded on this machine; ctl steers a gpurec run that is under way";
  struct stat status{};
  if (!run || lstat(run->ring_directory.c_str(), &status) != 0) throw Error(not_live);
  if (status.st_uid != geteuid())
    throw Error(path + " is being recorded by another user; only they can steer it");
  auto directory = ring::RingDirectory::Open(run->ring_directory);
  const ring::Manifest& manifest = directory.manifest();
  if (!collector::IsTraceOf(manifest, trace) ||
      (collector::ProgramIsOver(manifest) && manifest.stragglers == 0)) {
    throw Error(not_live);
  }
  return directory;
}

}  // namespace

Control::Control(std::string trace_path)
    : path_(std::move(trace_path)), directory_(FindRings(path_)) {}

bool Control::SetPaused(bool paused) const {
  directory_.manifest().resume_at_ns = 0;
  return directory_.manifest().paused.exchange(paused);
}

void Control::Snapshot(const File& to) const {
  ring::Manifest& manifest = directory_.manifest();
  const uint32_t wanted = ++manifest.flushes_wanted;
  const Time deadline = Now() + kFlushDeadline;
  while (manifest.flushes_done < wanted && Now() < deadline &&
         access(directory_.path().c_str(), F_OK) == 0) {
    if (directory_.TryLock()) {  // There is no collector to ask.
      collector::Recover(directory_, path_);
      break;
    }
    std::this_thread::sleep_for(kFlushPoll);
  }
  const File trace = File::Open(path_, O_RDONLY);
  format::ChunkReader reader(trace);
  while (reader.NextHeader()) continue;
  trace.CopyTo(0, reader.offset(), to, 0);
}

}  // namespace gpurec::launch
