#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpurec {

// When a running process started, in clock ticks since boot. With its pid, this names a process
// for good, across exec. Nothing for a process that has ended.
std::optional<uint64_t> BirthOf(pid_t pid);

std::vector<pid_t> ChildrenOf(pid_t pid);

// A path may come several times.
std::vector<std::string> MappedFiles(pid_t pid);

// The path of a file that the process has mapped, whose name begins with `name`.
std::optional<std::string> MappedLibrary(pid_t pid, std::string_view name);

// The arguments of a process, as one would type them to a shell.
std::string CommandOf(pid_t pid);
std::string ShellWords(std::span<const std::string> words);
std::string ShellWord(std::string_view word);

// Empty when the variable is not set.
std::string EnvironmentValue(const char* name);

// The rank that torchrun, MPI or Slurm gave this process.
std::optional<uint32_t> RankFromEnvironment();

// How many ranks there are; 0 if it does not say.
uint32_t WorldSizeFromEnvironment();

std::string HostName();

}  // namespace gpurec
