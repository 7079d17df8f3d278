#pragma once

#include <vector>

#include "record/sources/cuda/stamps/cohorts.h"
#include "trace/event/events.h"

namespace gpurec::cuda::stamps {

// Holds the budget. It is told what logging, samples and marks were measured to cost. What logging
// leaves goes into an account, from which the other two are paid, and each plan sets their rates so
// as to keep that account half full.
// Ownership: borrows `cohorts`.
// Threads: any for what launches call, with no lock. One at a time for Learn, Plan and
// TakeSpending.
class Controller {
 public:
  // The cost of logging plain launches is measured on one in this many.
  static constexpr uint32_t kAudited = 128;

  Controller(uint32_t budget_ppm, Cohorts& cohorts);

  // A launch that follows so long a pause gets its stack, which then costs little beside the pause.
  Duration long_pause() const { return long_pause_; }

  // A stream gets a mark after this much time, on the host or on the GPU.
  Duration mark_period() const { return mark_period_.load(std::memory_order_relaxed); }

  // Whether logging takes more than half of the budget.
  bool is_tight() const { return tight_.load(std::memory_order_relaxed); }

  // For a launch that has been drawn, whether or not it can then be stamped. False while the
  // account is empty, but for the few samples that each cohort is owed. Its first is part of
  // setting up, so that even a kernel that runs once is timed.
  bool GrantSample(Cohort& cohort) const;

  // False if setting up has taken more than its share of the run.
  bool CanAffordTwin() const;

  void ChargeLogging(Duration cost) {
    logging_ns_.fetch_add(cost.count(), std::memory_order_relaxed);
  }
  void ChargeSetup(Duration cost) { setup_ns_.fetch_add(cost.count(), std::memory_order_relaxed); }
  void ChargeAudited(Duration cost);
  void ChargeTiming(Duration cost);
  void ChargeSample(Cohort& cohort, Duration cost);
  void ChargeMark(Duration cost);

  // For a call in which the host stood still.
  void NoteWait(Duration length) {
    waiting_ns_.fetch_add(length.count(), std::memory_order_relaxed);
  }

  static void Learn(Cohort& cohort, Duration length);

  // `elapsed` has passed since the last plan, not counting pauses, with launches on `streams`. The
  // budget is taken to be `detail` times as large.
  void Plan(Duration elapsed, size_t streams, double detail = 1);

  // Since the last call. All but its time.
  event::Spending TakeSpending();

 private:
  double HiddenPartOfLogging() const;
  void Share(double affordable, double fullness);

  double budget_;  // As a share of the time that passes, which includes what is spent.
  Cohorts& cohorts_;
  Duration long_pause_;
  int64_t full_account_ns_;
  std::atomic<Duration> mark_period_;
  std::atomic<bool> tight_ = false;
  alignas(64) std::atomic<int64_t> account_ns_;
  std::atomic<int64_t> logging_ns_ = 0;  // These six count from the start.
  std::atomic<int64_t> timing_ns_ = 0;
  std::atomic<int64_t> setup_ns_ = 0;
  std::atomic<int64_t> active_ns_ = 0;
  std::atomic<int64_t> marking_ns_ = 0;
  std::atomic<int64_t> waiting_ns_ = 0;
  std::atomic<Duration> mark_cost_{};
  int64_t logging_planned_for_ = 0;
  int64_t marking_planned_for_ = 0;
  int64_t waiting_planned_for_ = 0;
  double logging_share_ = 0;
  double marking_share_ = 0;
  double waiting_share_ = 0;
  Duration quiet_ = Duration::max() / 2;  // Since the last launch.
  Duration raised_{};                     // Since the last report.
  event::Spending reported_;
  std::vector<Cohort*> active_;
};

}  // namespace gpurec::cuda::stamps
