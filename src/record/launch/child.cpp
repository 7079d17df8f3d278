#include "record/launch/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/file.h"
#include "base/number.h"
#include "base/process.h"
#include "base/text.h"

namespace gpurec::launch {
namespace {

bool IsMissing(int code) { return code == ENOENT || code == ENOTDIR; }

// Returns only on failure, with its errno.
int Execute(std::span<const std::string> command) {
  std::vector<std::string> words(command.begin(), command.end());
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  return errno;
}

int CheckFile(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return errno;
  return S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0 ? 0 : EACCES;
}

pid_t Fork() {
  const pid_t pid = fork();
  if (pid < 0) throw SystemError("start a process", errno);
  return pid;
}

}  // namespace

CannotStart::CannotStart(const std::string& program, int code)
    : Error("cannot run " + ShellWord(program) + ": " + ErrnoText(code) +
            (IsMissing(code) ? "; check its name and PATH" : "; check that it is executable")),
      exit_code_(IsMissing(code) ? 127 : 126) {}

void CheckStartable(const std::string& program) {
  int code = CheckFile(program);
  if (program.find('/') == std::string::npos) {
    // An unset PATH or an empty entry in it has a meaning of its own, which execvp knows.
    const std::string path = ":" + EnvironmentValue("PATH") + ":";
    if (path.find("::") != std::string::npos) return;
    code = ENOENT;
    for (const std::string& directory : Split(path, ':')) {
      const int found = CheckFile(JoinPath(directory, program));
      if (found == 0) return;
      if (found == EACCES && access(directory.c_str(), X_OK) == 0 && !program.empty()) code = found;
    }
  }
  if (code != 0) throw CannotStart(program, code);
}

void Become(std::span<const std::string> command) {
  throw CannotStart(command.front(), Execute(command));
}

pid_t StartProgram(std::span<const std::string> command, const std::function<void()>& prepare) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw SystemError("make a pipe", errno);
  const File from_child(ends[0], "a pipe");
  pid_t pid = 0;
  {
    const File to_parent(ends[1], "a pipe");
    pid = Fork();
    if (pid == 0) {
      prepare();
      const int code = Execute(command);
      _exit(write(to_parent.descriptor(), &code, sizeof(code)) < 0 ? 126 : 127);
    }
  }
  int code = 0;
  if (TEMP_FAILURE_RETRY(read(from_child.descriptor(), &code, sizeof(code))) <= 0) return pid;
  waitpid(pid, nullptr, 0);
  throw CannotStart(command.front(), code);
}

pid_t StartAssistant(const char* name, std::initializer_list<int> keep,
                     const std::function<int()>& work) {
  const pid_t pid = Fork();
  if (pid != 0) return pid;
  try {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    prctl(PR_SET_NAME, name);
    DropDescriptors(keep);
    _exit(work());
  } catch (const std::exception&) {
    _exit(1);
  }
}

void DropDescriptors(std::initializer_list<int> keep) {
  const File null = File::Open("/dev/null", O_RDWR);
  for (const std::string& name : ListDirectory("/proc/self/fd")) {
    const int descriptor = ParseNumber<int>(name).value_or(null.descriptor());
    if (descriptor == null.descriptor() || std::ranges::count(keep, descriptor) > 0) continue;
    if (descriptor <= STDERR_FILENO) {
      dup2(null.descriptor(), descriptor);
    } else {
      close(descriptor);
    }
  }
}

siginfo_t WaitForSignal(const sigset_t& signals, Duration timeout) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{.tv_sec = seconds.count(), .tv_nsec = (timeout - seconds).count()};
  siginfo_t info{};
  if (sigtimedwait(&signals, &info, &limit) < 0) info = {};
  return info;
}

sigset_t SignalSet(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

}  // namespace gpurec::launch
