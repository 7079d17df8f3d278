#include "cli/watch/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>

#include "cli/terminal.h"
#include "cli/watch/watcher.h"
#include "record/launch/child.h"

namespace gpurec::cli {
namespace {

// Kubernetes gives a pod half a minute to end.
constexpr auto kPatienceAtExit = std::chrono::seconds(20);
constexpr int kNiceness = 5;

constexpr std::string_view kConsequence =
    "; the program and its trace go on, with no more saves or metrics";

// When cores or memory are short, the program comes first.
void StandBack() {
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kNiceness);
  const File score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC), "a score");
  [[maybe_unused]] const ssize_t written = write(score.descriptor(), "1000", 4);
}

}  // namespace

WatcherProcess::WatcherProcess(const WatchOptions& options, const launch::Recording& recording) {
  try {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw SystemError("make a socket pair", errno);
    socket_ = File(ends[0], "a socket");
    const File far_end(ends[1], "a socket");
    // Opened anew, or it would share the lock that says that the trace is being recorded.
    File trace =
        File::Open("/proc/self/fd/" + std::to_string(recording.trace().descriptor()), O_RDONLY);
    pid_ = launch::StartAssistant("gpurec-watch", {ends[1], trace.descriptor()}, [&] {
      StandBack();
      Voice voice(far_end);
      try {
        Watch(options, recording.directory(), std::move(trace), voice);
      } catch (const std::exception& error) {
        voice.Say(std::string(error.what()).append(kConsequence));
      }
      return 0;
    });
  } catch (const Error& error) {
    Say(std::string(error.what()).append(kConsequence));
  }
}

void WatcherProcess::Relay() {
  if (pid_ == 0) return;
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) == pid_) pid_ = 0;
  std::array<char, Voice::kMostBytes> text{};
  for (ssize_t size = 0;
       (size = recv(socket_.descriptor(), text.data(), text.size(), MSG_DONTWAIT)) > 0;) {
    Say({text.data(), static_cast<size_t>(size)});
  }
  if (status != 0) Say(std::string("gpurec-watch has died").append(kConsequence));
}

void WatcherProcess::Conclude() {
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtExit;
  for (Relay(); pid_ != 0 && std::chrono::steady_clock::now() < deadline; Relay())
    launch::WaitForSignal(launch::SignalSet({SIGCHLD}), std::chrono::milliseconds(100));
  if (pid_ != 0) Say("gpurec-watch is still at work on the last saves and metrics, and goes on");
}

}  // namespace gpurec::cli
