#include "cli/watch/watcher.h"

#include <fmt/format.h>
#include <malloc.h>

#include <thread>

#include "analysis/live/lookout.h"
#include "base/quantity.h"
#include "cli/hang_watch.h"
#include "cli/memory_gauge.h"
#include "cli/watch/outlet.h"
#include "cli/watch/saver.h"
#include "read/replay/run_replay.h"
#include "record/collector/recovery.h"

namespace gpurec::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration kWatchTick = 100ms;
constexpr Duration kUpdatePeriod = 1s;

// The collector has ended or stands still, if it has not looked at the rings for so long.
constexpr Duration kSilence = 3s;

// Events are found up to this long after they happen, unless some work is stuck.
constexpr Duration kLatestFinding = 6s;

// Work that is stuck holds up the steps of other streams and GPUs no longer than this.
constexpr Duration kLongestHold = 30s;

// At the end, other ranks are about to find their last events too.
constexpr Duration kWaitForOthers = 1s;

constexpr size_t kMostWatchMemory = 1024 * kMiB;
constexpr model::Allowance kWatchAllowance{
    .definition_bytes = 128 * kMiB, .live_allocations = size_t{1} << 20, .awaits_zones = false};

struct LiveReading {
  LiveReading(const analysis::Triggers& triggers, analysis::Lookout::Alarm alarm,
              analysis::Vitals* vitals)
      : lookout(triggers, std::move(alarm), vitals) {}

  model::Catalog catalog;
  analysis::Lookout lookout;
  model::Builder builder{catalog, lookout, kWatchAllowance};
  format::Decoder decoder;
  model::RunReplay replay{builder, decoder, "the trace"};
};

struct Saving {
  Saving(const SaveOptions& save_options, ring::Manifest& manifest, report::SaveCounts& counts,
         Voice& voice)
      : options(save_options),
        planner(save_options, manifest, counts),
        saver(save_options, manifest.run_id, voice) {}

  const SaveOptions& options;
  Planner planner;
  Saver saver;
};

class Watcher {
 public:
  Watcher(const WatchOptions& options, const ring::RingDirectory& directory, File trace,
          Voice& voice)
      : manifest_(directory.manifest()),
        voice_(voice),
        follower_(directory, std::move(trace)),
        hangs_(options.hang_after) {
    state_.budget_ppm = manifest_.settings.budget_ppm;
    if (options.metrics) outlet_.emplace(*options.metrics, voice);
    if (options.saves) {
      triggers_ = options.saves->triggers;
      saving_.emplace(*options.saves, manifest_, state_.saves, voice);
    }
    StartReading();
  }

  void Run() {
    const Time start = Now();
    for (Time due = start;;) {
      const Time collected = TimeFromNs(manifest_.collected_ns);
      const bool is_silent = Now() - std::max(collected, start) > kSilence;
      const bool is_left = is_silent && collector::ProgramIsOver(manifest_);
      follower_.Look();
      const bool caught_up = Read();
      if (caught_up && (is_left || reading_->catalog.runs.front().closed)) break;
      if (saving_) saving_->planner.HearOthers();
      if (Now() >= due) {
        due = Now() + kUpdatePeriod;
        if (caught_up && !is_silent) WatchForHang();
        Update(caught_up ? collected : Time());
      }
      Rest(caught_up ? kWatchTick : Duration());
    }
    Finish();
  }

 private:
  Time Now() const { return manifest_.clock.Now(); }

  void StartReading() {
    reading_.reset();
    malloc_trim(0);
    const auto alarm = [this](analysis::Incident incident) {
      if (saving_) saving_->planner.Add(std::move(incident));
    };
    reading_ = std::make_unique<LiveReading>(triggers_, alarm, outlet_ ? &vitals_ : nullptr);
  }

  // For a moment. True once it has caught up.
  bool Read() {
    for (const Time deadline = Now() + kWatchTick; Now() < deadline;) {
      const std::optional<format::Chunk> chunk = follower_.Next();
      if (!chunk) return true;
      if (follower_.TakeGap()) {
        ++state_.gaps;
        voice_.SayOnce(
            "gap",
            "saves and metrics have missed a part of the run, and go on from here; if "
            "events come faster than they can be read, lower --overhead or raise --keep");
        StartReading();
      }
      reading_->replay.Feed(*chunk);
      has_news_ = true;
    }
    return false;
  }

  void Rest(Duration time) {
    if (!outlet_ || !outlet_->Serve(time)) std::this_thread::sleep_for(time);
  }

  void WatchForHang() {
    const Time now = Now();
    if (!hangs_.Look(reading_->replay.ListAwaited(), now) || !saving_ ||
        !triggers_.Has(event::TriggerKind::kHang)) {
      return;
    }
    saving_->planner.Add(analysis::Incident::At(
        event::TriggerKind::kHang, now - hangs_.limit(), now,
        "GPU work was pending for " + FormatDuration(hangs_.limit()) + ", and none of it finished",
        ""));
  }

  // `collected` is blank unless the trace has been read to its end.
  void Update(Time collected) {
    const Time reached = std::max(reading_->replay.position(), collected);
    const Time settled = std::max(reading_->replay.Settled(collected), reached - kLongestHold);
    reading_->builder.Flush();
    reading_->lookout.OnSettled(settled);
    reading_->lookout.UpdateVitals(reading_->catalog);
    state_.lag = reached != Time() ? std::max(Now() - reached, Duration()) : Duration();
    state_.hangs = hangs_.hangs();
    Save(std::max(settled, reached - kLatestFinding));
    Release(settled);
    Publish();
    if (std::exchange(has_news_, false) && gauge_.Exceeds(kMostWatchMemory)) follower_.Skip();
  }

  void Save(Time until) {
    if (!saving_) return;
    for (Plan& plan : saving_->planner.TakeDue(until)) {
      files::Follower::Excerpt excerpt = follower_.Cut(plan.from, plan.to);
      saving_->saver.Add(
          {std::move(plan), std::move(excerpt), reading_->catalog.epoch.value_or(Duration())});
    }
    saving_->saver.Count(state_.saves);
  }

  // Only seconds with work count, so that a stall of any length has what led up to it.
  void Release(Time settled) {
    if (!saving_) {
      follower_.Release(Time::max());
      return;
    }
    const Time work = std::min(reading_->lookout.last_work(), settled);
    if (work_.empty() || work >= work_.back() + (kUpdatePeriod / 2)) work_.push_back(work);
    if (std::ssize(work_) > (saving_->options.window + kLatestFinding) / kUpdatePeriod + 1)
      work_.pop_front();
    follower_.Release(std::min(work_.front(), saving_->planner.earliest()));
  }

  void Publish() {
    if (!outlet_) return;
    state_.wall_time = TimeFromNs(Clock::ReadNs(CLOCK_REALTIME));
    state_.cpu_time = Duration(Clock::ReadNs(CLOCK_PROCESS_CPUTIME_ID));
    outlet_->Publish(report::PrometheusText(vitals_, state_));
  }

  void Finish() {
    reading_->replay.Finish();
    reading_->builder.Flush();
    reading_->lookout.Finish(reading_->catalog);
    state_.is_live = state_.hangs = false;
    state_.lag = {};
    Publish();
    if (saving_) FinishSaving(*saving_);
  }

  void FinishSaving(Saving& saving) {
    auto& [options, planner, saver] = saving;
    if (planner.has_others()) Rest(kWaitForOthers);
    planner.HearOthers();
    Save(Time::max());
    saver.Wait();
    saver.Count(state_.saves);
    Publish();
    const report::SaveCounts& counts = state_.saves;
    std::string text = counts.saves > 0 ? fmt::format("made {} in {}",
                                                      Counted(counts.saves, "save"), options.folder)
                                        : "nothing was saved";
    if (counts.skipped() > 0) {
      text += fmt::format("; {} skipped", Counted(counts.skipped(), "event was", "events were"));
      if (const uint64_t mild = counts.crowded + counts.milder; mild > 0)
        text += fmt::format(", {} as no worse than those saved", FormatCount(mild));
    }
    voice_.Say(text);
  }

  ring::Manifest& manifest_;
  Voice& voice_;
  files::Follower follower_;
  HangWatch hangs_;
  MemoryGauge gauge_;
  analysis::Triggers triggers_;
  analysis::Vitals vitals_;
  report::WatchState state_;
  std::optional<Outlet> outlet_;
  std::optional<Saving> saving_;
  std::unique_ptr<LiveReading> reading_;
  std::deque<Time> work_;  // About a second apart.
  bool has_news_ = false;
};

}  // namespace

void Watch(const WatchOptions& options, const ring::RingDirectory& directory, File trace,
           Voice& voice) {
  Watcher(options, directory, std::move(trace), voice).Run();
}

}  // namespace gpurec::cli
