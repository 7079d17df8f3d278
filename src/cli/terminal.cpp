#include "cli/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/quantity.h"
#include "base/text.h"

namespace gpurec::cli {

void Say(std::string_view text) {
  static_cast<void>(std::fputs(("gpurec: " + Printable(text) + "\n").c_str(), stderr));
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

std::string FormatSigned(Duration duration) {
  if (duration == Duration::zero()) return "0";
  return (duration > Duration::zero() ? "+" : "-") + FormatDuration(std::chrono::abs(duration));
}

std::string EllipsizeStart(std::string_view text, size_t width) {
  const size_t characters = CountCharacters(text);
  if (characters <= width) return std::string(text);
  const auto begins_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  for (size_t excess = characters - width + 1; excess > 0; --excess) {
    text.remove_prefix(1);
    while (!text.empty() && !begins_character(text.front())) text.remove_prefix(1);
  }
  return "…" + std::string(text);
}

TextTable::TextTable(std::vector<Column> columns) : widths_(columns.size()) {
  std::vector<std::string> titles;
  for (Column& column : columns) {
    aligns_.push_back(column.align);
    titles.push_back(std::move(column.title));
  }
  AddRow(std::move(titles));
}

void TextTable::AddRow(std::vector<std::string> cells) {
  cells.resize(widths_.size());
  for (size_t column = 0; column < cells.size(); ++column) {
    cells[column] = Printable(cells[column]);
    widths_[column] = std::max(widths_[column], CountCharacters(cells[column]));
  }
  rows_.push_back(std::move(cells));
}

std::string TextTable::Render() const {
  std::string text;
  for (const std::vector<std::string>& cells : rows_) {
    std::string line;
    for (size_t column = 0; column < cells.size(); ++column) {
      const std::string padding(widths_[column] - CountCharacters(cells[column]), ' ');
      line += column > 0 ? "  " : "";
      line += aligns_[column] == Align::kRight ? padding + cells[column] : cells[column] + padding;
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace gpurec::cli
