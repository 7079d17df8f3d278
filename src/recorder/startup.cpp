// Gives a process its recorder, and keeps that right through fork and exit.

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/process.h"
#include "recorder/guest.h"
#include "recorder/ring_recorder.h"

namespace gpurec::recorder {
namespace {

// Held across fork, so that a child never inherits a half-made ring and with it the ring's lock.
constinit std::mutex startup_mutex;
constinit bool started = false;
constinit std::atomic<RingRecorder*> current = nullptr;

void AfterForkInChild() {
  if (RingRecorder* inherited = current.exchange(nullptr)) inherited->Abandon();
  started = false;
  startup_mutex.unlock();
}

void AtExit(int status, void* /*unused*/) {
  if (RingRecorder* recorder = current) recorder->NoteExit(status);
}

// At load time, so that the exit handlers of the backends are registered later and run earlier.
[[gnu::constructor]] void WatchProcess() {
  pthread_atfork([] { startup_mutex.lock(); }, [] { startup_mutex.unlock(); }, AfterForkInChild);
  on_exit(AtExit, nullptr);
}

// For when there is no way to the trace, where every other message goes.
void Complain(std::string_view cause) {
  const SignalBlock no_sigpipe;
  const std::string line = "gpurec: process " + std::to_string(getpid()) +
                           " is not recorded: " + std::string(cause) + "\n";
  if (write(STDERR_FILENO, line.data(), line.size()) < 0 && errno == EPIPE) DiscardSigpipe();
}

RingRecorder* Start(const std::string& path) {
  const auto directory = ring::RingDirectory::Open(path);
  try {
    return new RingRecorder(directory.CreateRing(), directory.manifest().clock);
  } catch (const SystemError& error) {
    directory.ReportFailure(error.code());
    return nullptr;
  }
}

Recorder* StartOnce(uint32_t abi) {
  const std::string path = EnvironmentValue(ring::kRunVariable);
  if (path.empty()) return nullptr;
  if (abi != kBackendAbi) {
    Complain("it loaded the libgpurec.so of another version; take that off its library path");
    return nullptr;
  }
  const std::scoped_lock lock(startup_mutex);
  if (std::exchange(started, true)) return current;
  try {
    current = Start(path);
  } catch (const Error& error) {
    Complain(std::string(error.what()) + "; start it under a gpurec run of its own");
  }
  return current;
}

}  // namespace
}  // namespace gpurec::recorder

gpurec::recorder::Recorder* gpurec_backend_recorder(uint32_t abi) noexcept {
  const gpurec::recorder::KeepErrno keep_errno;
  try {
    return gpurec::recorder::StartOnce(abi);
  } catch (const std::exception&) {
    return nullptr;
  }
}
