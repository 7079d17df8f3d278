#pragma once

#include <map>
#include <optional>
#include <vector>

#include "read/files/capture/capture.h"
#include "read/files/capture/join/call_roles.h"

namespace gpurec::imports {

// Finds the launches whose kernels ran and are not in the file, and gives each an operation in the
// state kLost. A launch that failed or was captured ran nothing, and the kernels of those at the
// edges of a profiler's window ran outside it. Copies and fills are not judged: profilers often
// leave them out.
// Ownership: borrows both arguments.
// Threads: one at a time.
class MissingKernels {
 public:
  MissingKernels(Capture& capture, CallRoles& roles) : capture_(capture), roles_(roles) {}

  // Evidence: every call, and every operation with its call if it has one.
  void NoteCall(const Record& call);
  void NoteWork(const Record& op, const Record* call, bool has_id);

  // Takes a call that has an id, in the order of ids, once all its work has been noted. It reaches
  // `by_time` now or in Finish.
  void Pass(const Record& call);

  // `launches` is the last number that a launch was given.
  void Finish(uint64_t launches);

 private:
  struct Stream {
    Stamp last_launch = INT64_MIN;
    Stamp last_end = INT64_MIN;
    int64_t longest_ns = 0;  // From a launch to the end of its work.
  };

  using Stretch = std::pair<Stamp, Stamp>;

  struct Process {
    std::map<std::pair<uint16_t, event::StreamId>, Stream> streams;
    std::vector<std::pair<Stamp, bool>> capture_edges;  // True where one ends.
    Stamp first_launch = kNever;                        // Of those that have work.
    Stamp last_start = INT64_MIN;
    Stamp last_wait = INT64_MIN;  // When a wait for the whole device began, that also returned.
    uint16_t device = 0;
    uint64_t suspects = 0;  // That have yet to be judged.

    // For the verdicts.
    std::vector<Stretch> captures;
    Stamp tail = kNever;  // The work of later launches may have run after the window closed.
    uint64_t judged = 0;

    void FindCaptures();
    void FindTail();
    bool WasCapturing(Stamp time) const;
  };

  // A runtime's call and one that it makes may have an id each, and the work has only one of them.
  struct Thread {
    Record last_with_work;
    std::optional<Record> suspect;
  };

  Process& ProcessOf(const Record& call);
  void Hold(Thread& thread);
  bool IsLost(const Record& call, const Process& process) const;
  void AddLost(Record& call, const Process& process, uint64_t number);

  Capture& capture_;
  CallRoles& roles_;
  std::vector<Process> processes_;
  std::vector<Thread> threads_;
  Sorter suspects_;
  size_t streams_ = 0;
  size_t capture_edges_ = 0;
  uint64_t kernels_with_no_id_ = 0;
};

}  // namespace gpurec::imports
