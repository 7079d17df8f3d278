#include "cli/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/text.h"
#include "cli/courier.h"

namespace gpurec::cli {

void Say(std::string_view text) { SayAgain("gpurec: " + Printable(text) + "\n"); }

void SayAgain(const std::string& said) {
  if (!Courier::Take(said)) static_cast<void>(std::fputs(said.c_str(), stderr));
}

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw SystemError("write the output", errno);
  }
}

bool StdoutIsTerminal() { return isatty(STDOUT_FILENO) != 0; }

size_t TerminalWidth() {
  constexpr size_t kDefault = 120;
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kDefault;
}

void ReserveStandardDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

}  // namespace gpurec::cli
