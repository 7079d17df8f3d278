#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>

#include "base/error.h"
#include "base/units.h"

// Starting processes, from one that has a single thread.
namespace gpurec::launch {

// The program could not be started.
class CannotStart : public Error {
 public:
  CannotStart(const std::string& program, int code);

  int exit_code() const { return exit_code_; }  // A shell's: 127 if it is missing, else 126.

 private:
  int exit_code_;
};

// Throws CannotStart unless `program` is an executable file, looked for as a shell would.
void CheckStartable(const std::string& program);

// Replaces this process. Throws CannotStart.
[[noreturn]] void Become(std::span<const std::string> command);

// Starts `command` in a child that first runs `prepare`. Throws CannotStart or SystemError.
pid_t StartProgram(std::span<const std::string> command, const std::function<void()>& prepare);

// Forks a process of ours that runs `work` and exits with its result. It blocks every signal and
// has no descriptor but those in `keep`, so it holds none of the program's pipes open.
pid_t StartAssistant(const char* name, std::initializer_list<int> keep,
                     const std::function<int()>& work);

// Closes every descriptor except those in `keep`. The three standard ones get /dev/null.
void DropDescriptors(std::initializer_list<int> keep);

// Waits for one of `signals`, which are blocked. si_signo is 0 if none came in time.
siginfo_t WaitForSignal(const sigset_t& signals, Duration timeout);
sigset_t SignalSet(std::initializer_list<int> signals);

}  // namespace gpurec::launch
