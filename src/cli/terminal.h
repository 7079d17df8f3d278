#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "show/json/json.h"
#include "show/text/limits.h"

// What the verbs print with. Data goes to stdout and status to stderr.
namespace gpurec::cli {

// One line of status, with nothing in it that could steer a terminal.
void Say(std::string_view text);

// Passes on what another process of ours has said.
void SayAgain(const std::string& said);

// Writes to stdout as it is. Throws Error if that fails.
void Print(std::string_view text);

inline void PrintJson(const report::Json& json) { Print(report::Dump(json, 2) + "\n"); }

bool StdoutIsTerminal();
size_t TerminalWidth();

// For the value of --top.
inline report::TextLimits LimitsFor(size_t top) {
  return {.rows = top > 0 ? top : SIZE_MAX, .width = TerminalWidth()};
}

// If we were started without stdin, stdout or stderr, keeps our files from taking their numbers.
void ReserveStandardDescriptors();

}  // namespace gpurec::cli
