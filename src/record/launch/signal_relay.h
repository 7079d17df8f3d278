#pragma once

#include <sys/types.h>

#include <csignal>

#include "base/file.h"
#include "base/units.h"

namespace gpurec::launch {

// Makes a signal for the launcher reach the program exactly once. One sent to the whole process
// group (Ctrl-C, a scheduler's kill) has reached it already, and nothing in a signal says how it
// was addressed. So a witness process sits in the group, and we pass on what it did not get.
// Ownership: owns the witness. From construction on, this process blocks its signals, so a write
// past a file size limit or into a closed pipe merely fails.
// Threads: the only one.
class SignalRelay {
 public:
  SignalRelay();
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay();

  // Puts back the mask and dispositions that the launcher was started with.
  void Restore() const;

  // The same, for a launcher that is about to become the program. Ends the witness.
  void Dismiss();

  // Sleeps until a signal comes, a child ends or the time is up. 0 relays to nobody.
  void Wait(pid_t program, Duration timeout) const;

  int descriptor() const { return socket_.descriptor(); }

 private:
  void EndWitness();
  bool ReachedGroup(int signal) const;

  sigset_t handled_{};
  sigset_t original_mask_{};
  struct sigaction original_sigchld_{};
  File socket_;
  pid_t witness_ = 0;
};

}  // namespace gpurec::launch
