#include "cli/watch/planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/process.h"
#include "cli/watch/save_folder.h"

namespace gpurec::cli {
namespace {

using namespace std::chrono_literals;
using analysis::Incident;

constexpr Duration kAfter = 1s;
constexpr int kBurst = 4;
constexpr size_t kMostReasons = 8;
constexpr size_t kMostSorts = 4096;

// A budget leaves three tenths unspent, which pays for this.
constexpr Duration kDetailTime = 2s;
constexpr Duration kDetailPeriod = 30s;

auto Gravity(const Plan::Reason& reason) {
  const Incident& incident = reason.incident;
  return std::tuple(!incident.is_anothers, incident.kind, incident.excess);
}

}  // namespace

Planner::Planner(const SaveOptions& options, ring::Manifest& manifest, report::SaveCounts& counts)
    : options_(options), manifest_(manifest), counts_(counts), rank_(RankFromEnvironment()) {
  for (const event::TriggerKind kind : options.triggers.kinds) counts.events[kind] = 0;
  if (rank_ && WorldSizeFromEnvironment() != 1)
    board_.emplace(options.folder, manifest.clock.Now() + ToWallTime());
}

Duration Planner::ToWallTime() const {
  return TimeFromNs(Clock::ReadNs(CLOCK_REALTIME)) - manifest_.clock.Now();
}

void Planner::Add(Incident incident) {
  ++counts_.events[incident.kind];
  if (!IsAmongTheWorst(incident)) {
    ++counts_.milder;
    return;
  }
  Plan& plan = PlanFor(incident);
  plan.from = std::min(plan.from, incident.start);
  std::vector<Plan::Reason>& reasons = plan.reasons;
  Plan::Reason reason{std::move(incident)};
  std::erase_if(reasons, [&](const Plan::Reason& each) {
    return each.incident.is_anothers && each.incident.likeness == reason.incident.likeness;
  });
  const auto alike = std::ranges::find(reasons, reason.incident.likeness,
                                       [](const auto& each) { return each.incident.likeness; });
  if (alike != reasons.end()) {
    ++counts_.crowded;
    ++alike->more;
    if (Gravity(reason) > Gravity(*alike)) alike->incident = std::move(reason.incident);
  } else {
    reasons.push_back(std::move(reason));
  }
  std::ranges::stable_sort(reasons, std::greater(), Gravity);
  if (reasons.size() <= kMostReasons) return;
  if (!reasons.back().incident.is_anothers) ++counts_.crowded;
  reasons.pop_back();
}

bool Planner::IsAmongTheWorst(const Incident& incident) {
  if (worst_.size() == kMostSorts) worst_.clear();
  std::vector<Duration>& worst = worst_[incident.likeness];
  if (worst.size() == kMostOfASort && incident.excess < worst.back()) return false;
  worst.insert(std::ranges::upper_bound(worst, incident.excess, std::greater()), incident.excess);
  worst.resize(std::min(worst.size(), kMostOfASort));
  return true;
}

Plan& Planner::PlanFor(const Incident& incident) {
  const auto open =
      std::ranges::find_if(plans_, [&](const Plan& plan) { return incident.end <= plan.to; });
  if (open != plans_.end()) return *open;
  const bool has_detail = RaiseDetail();
  const Duration wall = ToWallTime();
  Time to = std::max(incident.end + kAfter, booked_until_ - ((kBurst - 1) * kPeriod));
  if (has_detail) to = std::max(to, std::min(manifest_.clock.Now(), to + kPeriod) + kDetailTime);
  const Notice notice{.run = manifest_.run_id,
                      .from = incident.start - options_.window + wall,
                      .to = to + wall,
                      .start = incident.start + wall,
                      .end = incident.end + wall,
                      .excess = incident.excess,
                      .likeness = incident.likeness,
                      .rank = rank_.value_or(0),
                      .kind = incident.kind};
  Plan& plan = Adopt(board_ ? board_->Post(notice) : notice);
  plan.has_detail |= has_detail;
  return plan;
}

Plan& Planner::Adopt(const Notice& notice) {
  const Duration wall = ToWallTime();
  Plan& plan = plans_.emplace_back(Plan{notice.from - wall, notice.to - wall});
  booked_until_ = std::max(booked_until_, plan.to) + kPeriod;
  if (notice.run == manifest_.run_id) return plan;
  Incident incident =
      Incident::At(notice.kind, notice.start - wall, notice.end - wall,
                   fmt::format("it was on rank {}, whose save says why", notice.rank), "");
  incident.excess = notice.excess;
  incident.likeness = notice.likeness;
  incident.is_anothers = incident.has_cause = true;
  plan.reasons.push_back({std::move(incident)});
  return plan;
}

void Planner::HearOthers() {
  if (!board_) return;
  for (const Notice& notice : board_->TakeNew()) Adopt(notice).has_detail = RaiseDetail();
}

bool Planner::RaiseDetail() {
  const Time now = manifest_.clock.Now();
  if (manifest_.settings.budget_ppm == 0 || now < next_detail_ || manifest_.program_end_ns != 0)
    return false;
  manifest_.detail_until_ns = ToNs(now + kDetailTime);
  next_detail_ = now + kDetailPeriod;
  return true;
}

std::vector<Plan> Planner::TakeDue(Time time) {
  const auto due =
      std::ranges::stable_partition(plans_, [&](const Plan& plan) { return plan.to > time; });
  std::vector<Plan> taken(std::move_iterator(due.begin()), std::move_iterator(due.end()));
  plans_.erase(due.begin(), due.end());
  return taken;
}

Time Planner::earliest() const {
  return plans_.empty() ? Time::max() : std::ranges::min(plans_, {}, &Plan::from).from;
}

}  // namespace gpurec::cli
