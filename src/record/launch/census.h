#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "record/collector/run_log.h"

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

  void Visit(pid_t pid, pid_t parent);

  const ring::Manifest& manifest_;
  collector::RunLog& log_;
  Time next_look_;
  Duration period_ = std::chrono::milliseconds(10);
  size_t sightings_ = 0;
  std::map<pid_t, std::string> commands_;
  std::optional<std::string> loader_in_use_;
  bool rocr_in_use_ = false;
};

}  // namespace gpurec::launch
