#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/file.h"
#include "trace/event/save_events.h"

namespace gpurec::cli {

// A stretch of time that one rank's recording is to save, and the event that it is for. Its times
// count from 1970.
struct Notice {
  uint64_t run = 0;
  Time from;
  Time to;
  Time start;
  Time end;
  Duration excess{};
  uint64_t likeness = 0;
  uint32_t rank = 0;
  event::TriggerKind kind{};

  bool Covers(Time time) const { return from <= time && time <= to; }
};

// A small file among the saves, by which the ranks of a host that each have a recording agree on
// what to save. If it cannot be used, each saves for itself.
// Threads: one at a time.
class Board {
 public:
  // Notices that end before `since` are of earlier runs.
  Board(const std::string& folder, Time since);

  // Returns an earlier notice that has the event, or else puts this one up and returns it.
  Notice Post(const Notice& notice);

  // Those that neither function has returned yet.
  std::vector<Notice> TakeNew();

 private:
  bool IsNew(const Notice& notice);

  std::string path_;
  Time since_;
  std::set<std::pair<Time, uint64_t>> seen_;
};

}  // namespace gpurec::cli
