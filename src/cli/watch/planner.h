#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "analysis/live/triggers.h"
#include "cli/watch/board.h"
#include "cli/watch/options.h"
#include "record/ring/directory.h"
#include "show/text/prometheus.h"

namespace gpurec::cli {

// A stretch of the run that is to be saved.
struct Plan {
  struct Reason {
    analysis::Incident incident;
    uint64_t more = 0;  // Of its sort, and no worse.
  };

  Time from;
  Time to;
  std::vector<Reason> reasons;
  bool has_detail = false;
};

// Decides which stretches to save. Events that come close together share one, which bounds the
// rate, and those that are milder than several of their sort get none.
// Ownership: borrows its arguments.
// Threads: one at a time.
class Planner {
 public:
  // Saves may come four at once, and then one in each period.
  static constexpr Duration kPeriod = std::chrono::seconds(10);

  Planner(const SaveOptions& options, ring::Manifest& manifest, report::SaveCounts& counts);

  void Add(analysis::Incident incident);

  // Makes plans for what other ranks have found.
  void HearOthers();
  bool has_others() const { return board_.has_value(); }

  // Those that end by `time`.
  std::vector<Plan> TakeDue(Time time);

  // Time::max() if there is no plan.
  Time earliest() const;

 private:
  bool IsAmongTheWorst(const analysis::Incident& incident);
  Plan& PlanFor(const analysis::Incident& incident);
  Plan& Adopt(const Notice& notice);
  bool RaiseDetail();
  Duration ToWallTime() const;

  const SaveOptions& options_;
  ring::Manifest& manifest_;
  report::SaveCounts& counts_;
  std::optional<uint32_t> rank_;
  std::optional<Board> board_;
  std::deque<Plan> plans_;
  std::map<uint64_t, std::vector<Duration>> worst_;  // Excesses by likeness, the largest first.
  Time booked_until_;                                // If every save took a period.
  Time next_detail_;
};

}  // namespace gpurec::cli
