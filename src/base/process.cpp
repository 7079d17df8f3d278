#include "base/process.h"

#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "base/units.h"

namespace gpurec {
namespace {

std::string ProcPath(pid_t pid, std::string_view entry) {
  return "/proc/" + std::to_string(pid) + "/" + std::string(entry);
}

}  // namespace

std::optional<uint64_t> BirthOf(pid_t pid) {
  const std::string stat = ReadSmallFile(ProcPath(pid, "stat")).value_or("");
  // The name in brackets may hold anything, so fields are counted from after it.
  const auto fields = Split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  constexpr size_t kState = 0;
  constexpr size_t kStartTime = 19;
  if (fields.size() <= kStartTime || fields[kState] == "Z") return std::nullopt;
  return ParseNumber<uint64_t>(fields[kStartTime]);
}

std::vector<pid_t> ChildrenOf(pid_t pid) {
  std::vector<pid_t> children;
  for (const std::string& thread : ListDirectory(ProcPath(pid, "task"))) {
    const auto list = ReadSmallFile(ProcPath(pid, "task/" + thread + "/children"));
    for (const std::string& child : Split(list.value_or(""), ' ')) {
      if (const auto number = ParseNumber<pid_t>(child)) children.push_back(*number);
    }
  }
  return children;
}

std::vector<std::string> MappedFiles(pid_t pid) {
  std::vector<std::string> paths;
  for (const std::string& line : Split(ReadSmallFile(ProcPath(pid, "maps")).value_or(""), '\n')) {
    if (const size_t path = line.find('/'); path != std::string::npos)
      paths.push_back(line.substr(path));
  }
  return paths;
}

std::optional<std::string> MappedLibrary(pid_t pid, std::string_view name) {
  for (const std::string& path : MappedFiles(pid)) {
    if (BaseName(path).starts_with(name)) return path;
  }
  return std::nullopt;
}

std::string CommandOf(pid_t pid) {
  return ShellWords(Split(ReadSmallFile(ProcPath(pid, "cmdline"), 4 * kKiB).value_or(""), '\0'));
}

std::string ShellWords(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + ShellWord(word);
  return line;
}

std::string ShellWord(std::string_view word) {
  const auto is_plain = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           std::string_view("%+,-./:=@_").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string EnvironmentValue(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<uint32_t> RankFromEnvironment() {
  // Innermost launcher first: torchrun under Slurm sets both RANK and SLURM_PROCID.
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK",
                           "PMIX_RANK", "SLURM_PROCID"}) {
    if (const auto rank = ParseNumber<uint32_t>(EnvironmentValue(name))) return rank;
  }
  return std::nullopt;
}

uint32_t WorldSizeFromEnvironment() {
  for (const char* name :
       {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"}) {
    if (const auto size = ParseNumber<uint32_t>(EnvironmentValue(name))) return *size;
  }
  return 0;
}

std::string HostName() {
  utsname names{};
  return uname(&names) == 0 ? names.nodename : "";
}

}  // namespace gpurec
