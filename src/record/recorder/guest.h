#pragma once

#include <cerrno>
#include <csignal>
#include <exception>

#include "record/recorder/recorder.h"

// Manners for code that runs on the traced program's threads.
namespace gpurec::recorder {

// Puts errno back at the end of the scope.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

// Blocks every signal on this thread to the end of the scope, and on threads started within it.
class SignalBlock {
 public:
  SignalBlock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved_);
  }
  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;
  ~SignalBlock() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_{};
};

// Takes back the signal that a write of ours raised under a SignalBlock, as it failed with `code`.
inline void DiscardSignalOfWrite(int code) {
  if (code != EPIPE && code != EFBIG) return;
  sigset_t raised;
  sigemptyset(&raised);
  sigaddset(&raised, code == EPIPE ? SIGPIPE : SIGXFSZ);
  const timespec no_wait{};
  sigtimedwait(&raised, nullptr, &no_wait);
}

// Runs `work` where no exception may escape. Backends throw only for want of memory.
template <class Work>
[[gnu::always_inline]] inline void Guarded(Recorder& recorder, Work&& work) noexcept {
  try {
    work();
  } catch (const std::exception&) {
    recorder.Lose(event::LossKind::kOutOfMemory, 1);
  }
}

}  // namespace gpurec::recorder
