#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpurec::launch {

struct Check {
  enum class Status : uint8_t {
    kOk,
    kAbsent,  // This machine has no such thing.
    kProblem,
  };

  std::string topic;
  Status status{};
  std::string detail;  // With the remedy, unless all is well.
};

// Finds out what can be traced here by starting each API under a real recording, in a process of
// its own.
std::vector<Check> Diagnose();

}  // namespace gpurec::launch
