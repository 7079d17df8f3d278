#include "record/launch/signal_relay.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "record/launch/child.h"

namespace gpurec::launch {
namespace {

// The kernel signals the members of a group one by one, and we may have been the first.
constexpr auto kDeliverySpread = std::chrono::milliseconds(5);
constexpr int kAnswerDeadlineMs = 1000;

// Answers each signal number with itself if that signal has come, and with 0 if not.
int Witness(int socket) {
  int signal = 0;
  while (recv(socket, &signal, sizeof(signal), 0) == sizeof(signal)) {
    signal = WaitForSignal(SignalSet({signal}), kDeliverySpread).si_signo;
    send(socket, &signal, sizeof(signal), MSG_NOSIGNAL);
  }
  return 0;
}

}  // namespace

SignalRelay::SignalRelay() {
  // The signals of job control keep their default, so that the shell sees the job stop.
  sigfillset(&handled_);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&handled_, signal);
  sigprocmask(SIG_BLOCK, &handled_, &original_mask_);

  // If it was ignored, children would vanish with their exit codes.
  struct sigaction by_default{};
  by_default.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &by_default, &original_sigchld_);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw SystemError("make a socket pair", errno);
  }
  socket_ = File(ends[0], "a socket");
  const File far_end(ends[1], "a socket");
  // Without "gpurec" in its name, or pkill would make a signal look like the group's.
  witness_ = StartAssistant("signal-witness", {ends[1]}, [&] { return Witness(ends[1]); });
}

SignalRelay::~SignalRelay() { EndWitness(); }

void SignalRelay::EndWitness() {
  if (witness_ == 0) return;
  kill(witness_, SIGKILL);
  waitpid(std::exchange(witness_, 0), nullptr, 0);
}

void SignalRelay::Dismiss() {
  EndWitness();
  const sigset_t our_own = SignalSet({SIGCHLD, SIGPIPE, SIGXFSZ});
  while (WaitForSignal(our_own, Duration::zero()).si_signo != 0) continue;
  Restore();
}

void SignalRelay::Restore() const {
  sigaction(SIGCHLD, &original_sigchld_, nullptr);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void SignalRelay::Wait(pid_t program, Duration timeout) const {
  const siginfo_t info = WaitForSignal(handled_, timeout);
  const bool from_process = info.si_code <= 0;
  const bool our_own = from_process && info.si_pid == getpid();  // SIGPIPE, from a message.
  if (info.si_signo == 0 || info.si_signo == SIGCHLD || our_own || program == 0) return;

  const bool reached_group = ReachedGroup(info.si_signo);
  if (from_process && info.si_pid == program) {
    if (!reached_group) kill(getppid(), info.si_signo);  // It was meant for the program's parent.
  } else if (!reached_group || getpgid(program) != getpgrp()) {
    kill(program, info.si_signo);
  }
}

bool SignalRelay::ReachedGroup(int signal) const {
  if (send(descriptor(), &signal, sizeof(signal), MSG_NOSIGNAL | MSG_DONTWAIT) < 0) return false;
  pollfd answer{.fd = descriptor(), .events = POLLIN, .revents = 0};
  int seen = 0;
  return poll(&answer, 1, kAnswerDeadlineMs) > 0 &&
         recv(descriptor(), &seen, sizeof(seen), MSG_DONTWAIT) > 0 && seen == signal;
}

}  // namespace gpurec::launch
