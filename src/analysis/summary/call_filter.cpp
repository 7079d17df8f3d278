#include "analysis/summary/call_filter.h"

#include <algorithm>

#include "analysis/timeline/host_log.h"

namespace gpurec::analysis {

std::optional<Charge> CallFilter::ChargeFor(const model::Call& call, const CallKind& kind) {
  if (launchers_.size() < kMostLaunchers &&
      std::ranges::find(launchers_, call.thread) == launchers_.end()) {
    if (GivesWork(kind.role)) {
      launchers_.push_back(call.thread);
    } else if (!launchers_.empty()) {
      return std::nullopt;
    }
  }
  const Duration length = call.end.value_or(call.start) - call.start;
  if (kind.role == CallRole::kRecordEvent || kind.role == CallRole::kAwaitEvent) {
    return call.event != 0 ? std::optional(Charge::kLaunching) : std::nullopt;
  }
  if (kind.role == CallRole::kLaunch || kind.role == CallRole::kReplay) {
    if (length >= HostLog::kSlowCall) return Charge::kInLaunch;
    // Only a replay's call says where the host was, since its nodes have the capture's origins.
    const bool is_kept = length >= HostLog::kShortestBlocking || kind.role == CallRole::kReplay;
    return is_kept ? std::optional(Charge::kLaunching) : std::nullopt;
  }
  if (kind.charge == Charge::kSync) return kind.charge;
  const Duration least =
      kind.charge == Charge::kInDriver ? HostLog::kSlowCall : HostLog::kShortestBlocking;
  return length >= least ? kind.charge : std::nullopt;
}

}  // namespace gpurec::analysis
