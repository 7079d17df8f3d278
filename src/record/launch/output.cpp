#include "record/launch/output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/file.h"
#include "base/process.h"

namespace gpurec::launch {
namespace {

// A script says more about a run than its interpreter does.
std::string StemOf(std::span<const std::string> command) {
  const auto script =
      std::ranges::find_if(command, [](const std::string& word) { return word.ends_with(".py"); });
  std::string stem = BaseName(script != command.end() ? *script : command.front());
  stem = stem.substr(0, std::min<size_t>(stem.find('.'), 64));
  std::ranges::replace_if(
      stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return stem.empty() || stem.front() == '-' ? "trace" : stem;
}

}  // namespace

std::string DefaultOutputPattern(std::span<const std::string> command) {
  // Ranks on different hosts can have one pid, and often share a folder.
  return StemOf(command) + (RankFromEnvironment() ? ".%h.%p.gpurec" : ".%p.gpurec");
}

std::string ExpandPattern(const std::string& flag, const std::string& pattern) {
  std::string path;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%') {
      path += pattern[at];
      continue;
    }
    switch (pattern[++at]) {
      case 'h': path += HostName(); break;
      case 'r': path += std::to_string(RankFromEnvironment().value_or(0)); break;
      case 'p': path += std::to_string(getpid()); break;
      case '%': path += '%'; break;
      default:
        throw Error(
            fmt::format("{} {} has an unknown placeholder; use %h for the host, %r for the rank, "
                        "%p for the pid, or %% for a percent sign",
                        flag, pattern));
    }
  }
  return path;
}

}  // namespace gpurec::launch
