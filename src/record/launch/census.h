#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/collector/run_log.h"
#include "record/sources/interface/setup.h"

namespace gpurec::launch {

// Looks now and then at the program and its descendants, so that the trace can list those that
// recorded nothing and say why it is empty. One that lives between two looks is missed.
// Ownership: borrows both arguments.
class Census {
 public:
  Census(const ring::Manifest& manifest, collector::RunLog& log);

  // Does nothing until the next look is due, so that it takes a thousandth of a core at most.
  void LookIfDue();

  // If no process has recorded anything, notes whatever could have kept them from it.
  void ExplainIfEmpty();

 private:
  static constexpr size_t kMaxSightings = 512;

  struct Runtime {
    const sources::Setup* setup = nullptr;
    std::optional<std::string> path;  // If a process was seen to have loaded it.
  };

  void Visit(pid_t pid, pid_t parent);

  const ring::Manifest& manifest_;
  collector::RunLog& log_;
  Time next_look_;
  Duration period_ = std::chrono::milliseconds(10);
  size_t sightings_ = 0;
  std::map<pid_t, std::string> commands_;
  std::vector<Runtime> runtimes_;
};

}  // namespace gpurec::launch
