#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "analysis/requests/requests.h"

namespace gpurec::analysis {

using event::TriggerKind;

// The events that `--save-when` asks for.
struct Triggers {
  // Each word is a list with commas. Throws UsageError.
  static Triggers Parse(std::span<const std::string> words);

  bool Has(TriggerKind kind) const { return kinds.contains(kind); }

  std::set<TriggerKind> kinds;
  std::optional<Duration> step_limit;  // If not set, the recent steps give one.
  std::optional<Duration> hang_limit;
  std::map<std::string, Duration, std::less<>> zone_limits;
};

// One such event. It points into no catalog.
struct Incident : model::Trigger {
  uint64_t likeness = 0;  // As in event::Trigger.
  HostStep on_host;
  bool has_cause = false;    // If not, that is what the host did meanwhile,
  uint32_t pid = 0;          // in this process
  uint32_t thread = 0;       // and on this thread, or on any for 0.
  bool is_anothers = false;  // Another rank's recording found it.

  // `text` becomes its first line. `like` is what it has in common with others of its sort.
  static Incident At(TriggerKind kind, Time start, Time end, std::string_view text,
                     std::string_view like);
};

}  // namespace gpurec::analysis
