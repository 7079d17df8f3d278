#pragma once

#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/file.h"
#include "base/mapping.h"
#include "ring/layout.h"
#include "ring/settings.h"

namespace gpurec::ring {

// Names the ring directory for every process of a run.
constexpr const char* kRunVariable = "GPUREC_RUN";

// "pools" has the SDK record reservations inside pools.
constexpr const char* kMemoryVariable = "GPUREC_MEMORY";

// Shared memory if it has room for a ring, else the directory for temporary files.
constexpr const char* kSharedMemory = "/dev/shm";
std::string DefaultParent();

// What the launcher, the collector and the traced processes of one run all know.
struct Manifest {
  uint64_t magic;
  uint32_t version;
  uint32_t ring_bytes;
  uint64_t run_id;
  Clock clock;
  Settings settings;
  FileIdentity trace;
  FileIdentity next_trace;  // It is about to take the place of `trace`, or has.
  std::array<char, 4096> trace_path;

  std::atomic<uint32_t> processes;  // How many have taken a number.

  // From the launcher.
  std::atomic<int32_t> launcher_pid;
  std::atomic<int32_t> program_pid;
  std::atomic<uint64_t> program_birth;
  std::atomic<int64_t> program_end_ns;  // Not 0 once `program_status` is set.
  std::atomic<int32_t> program_status;  // As from waitpid.

  // From the launcher and from `gpurec ctl`.
  std::atomic<bool> paused;
  std::atomic<int64_t> resume_at_ns;  // The collector acts on these two, and clears them.
  std::atomic<int64_t> pause_at_ns;
  std::atomic<uint32_t> flushes_wanted;

  // From the collector.
  std::atomic<uint32_t> flushes_done;
  std::atomic<int32_t> write_error;  // The errno of a write that has not yet succeeded.
  std::atomic<uint32_t> stragglers;  // Traced processes that outlive the program.
};

// Says that the run lasts as long as this process.
void NameProgram(Manifest& manifest);

// The ring of one process, mapped.
struct MappedRing {
  Mapping mapping;
  Ring ring;
};

// The private directory in shared memory that holds the manifest and the rings of one run.
// Failures throw Error.
// Ownership: maps the manifest and holds no descriptor. The directory stays until Remove.
// Threads: any.
class RingDirectory {
 public:
  struct Listing {
    std::vector<uint32_t> rings;  // By process number, rising.
    std::vector<int> failures;    // The errno of each process that could not make its ring.
  };

  static RingDirectory Create(const std::string& parent, const Clock& clock, size_t ring_bytes,
                              const File& trace);
  static RingDirectory Open(const std::string& path);

  // This user's ring directories under `parent`.
  static std::vector<std::string> FindAll(const std::string& parent);

  const std::string& path() const { return path_; }
  Manifest& manifest() const { return *reinterpret_cast<Manifest*>(mapping_.bytes().data()); }
  std::string TracePath() const;

  // The right to collect, which lasts as long as the file stays open in some process.
  std::optional<File> TryLock() const;

  // Makes this process's ring, as large as is asked for and considerate. It stays locked for
  // exactly as long as it is mapped, which is how the collector sees an exit, a kill or an exec.
  MappedRing CreateRing() const;

  // Leaves word of a failed CreateRing. This takes no space.
  void ReportFailure(int code) const;

  Listing List() const;
  File OpenRing(uint32_t process) const;
  static MappedRing MapRing(const File& file);
  void RemoveRing(uint32_t process) const;
  void Remove() const;

 private:
  RingDirectory(std::string path, const File& manifest)
      : path_(std::move(path)), mapping_(Mapping::Shared(manifest)) {}

  size_t ChooseRingBytes() const;
  std::string RingPath(uint32_t process) const;

  std::string path_;
  Mapping mapping_;
};

}  // namespace gpurec::ring
