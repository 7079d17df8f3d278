#pragma once

#include <algorithm>
#include <map>
#include <span>

#include "read/replay/process_replay.h"

namespace gpurec::cli {

// Notices when something has been awaited for too long, once for each hang.
// Threads: one at a time.
class HangWatch {
 public:
  // Healthy work is awaited for as long as its result takes to reach the file.
  static constexpr Duration kShortest = std::chrono::seconds(2);

  explicit HangWatch(Duration limit) : limit_(std::max(limit, kShortest)) {}

  Duration limit() const { return limit_; }

  // True if there is a new hang. All that is awaited then is part of it.
  bool Look(std::span<const model::Awaited> awaited, Time now) {
    std::map<model::Awaited, Time> since;
    bool hangs = false;
    for (const model::Awaited& item : awaited) {
      const auto found = since_.find(item);
      const Time first_seen = since[item] = found != since_.end() ? found->second : now;
      hangs |= first_seen <= now - limit_;
    }
    since_ = std::move(since);
    for (auto& [item, first_seen] : since_) first_seen = hangs ? Time::max() : first_seen;
    return hangs;
  }

  // Some of what was part of a hang is still awaited.
  bool hangs() const {
    return std::ranges::any_of(since_, [](const auto& each) { return each.second == Time::max(); });
  }

 private:
  Duration limit_;
  std::map<model::Awaited, Time> since_;
};

}  // namespace gpurec::cli
