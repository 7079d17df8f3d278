#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "trace/event/save_events.h"

namespace gpurec::cli {

// Of one run's events of one sort, no more are kept than the worst few. Calls have no such limit.
constexpr size_t kMostOfASort = 5;

// Keeps the saves in a folder within their space, whichever runs made them. The worst of each sort
// of event go last. It removes no file but a save and its summary.
// Threads: one at a time. Other processes may do the same in the same folder.
class SaveFolder {
 public:
  struct Save {
    uint64_t run = 0;
    uint64_t bytes = 0;                    // With its summary.
    std::vector<event::Trigger> triggers;  // With no texts.
  };

  SaveFolder(std::string folder, uint64_t space) : folder_(std::move(folder)), space_(space) {}

  // Removes milder saves until `coming` would fit. False, with none removed, if it could not.
  bool MakeRoom(const Save& coming);

  // Removes those that are too many or too large.
  void Tidy();

  // Where a run writes a save until it is whole. One that a kill has left is removed in time.
  std::string DraftFor(uint64_t run) const;

  static std::string SummaryOf(const std::string& save);

 private:
  void Scan();
  std::vector<std::string> Unwanted() const;
  void Remove(std::span<const std::string> names);

  std::string folder_;
  uint64_t space_;
  std::map<std::string, Save> saves_;  // By name. Any other trace has no triggers.
};

}  // namespace gpurec::cli
