#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "record/collector/collector.h"
#include "record/sdk/boundary.h"

namespace gpurec::sdk {

// The remedy for a trace that cannot be created.
constexpr const char* kAnotherPath =
    "; choose another path, or pass GPUREC_SESSION_REPLACE to replace a finished trace";

// The collector of a session's own sink, on a thread of the program. All work with the sink is done
// on that thread, which blocks every signal. Failures throw.
// Ownership: copies the options. Destroying it stops the thread and ends the sink. What a file then
// lacks stays in the rings, for a reader to recover. Threads: one at a time.
class SessionWriter {
 public:
  SessionWriter(const gpurec_session_options& options, const Clock& clock);
  SessionWriter(const SessionWriter&) = delete;
  SessionWriter& operator=(const SessionWriter&) = delete;
  ~SessionWriter();

  // The ring to record into. Once only.
  ring::MappedRing TakeRing();

  void Flush();

  // Only if it `writes_file`. Copies all that has been recorded into an empty file.
  void Snapshot(const File& to);
  bool writes_file() const { return writes_file_; }

  // Ends the trace, once the ring has been let go of. After a failure it can be called again.
  void Finish();

  // Gives up what the sink does not have yet.
  void Abandon();

  // Leaves that in the rings, for the next reader of the file.
  void Defer();

  // Whether the caller is a sink, which must not wait for its own thread.
  static bool OnWritersThread() { return on_writers_thread; }

 private:
  struct Parts;

  void Perform(std::function<void()> task);
  void Run();
  void Stop();

  static inline constinit thread_local bool on_writers_thread = false;

  bool writes_file_;
  std::unique_ptr<Parts> parts_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> task_;
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace gpurec::sdk
