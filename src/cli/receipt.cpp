#include "cli/receipt.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/hang_watch.h"
#include "cli/terminal.h"
#include "report/postmortem_output.h"
#include "report/summary_output.h"
#include "source/trace_source.h"

namespace gpurec::cli {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr auto kReadingPerUpdate = milliseconds(20);
constexpr auto kReadingAtExit = milliseconds(100);

}  // namespace

struct Receipt::Reading final : model::Consumer {
  explicit Reading(const launch::Recording& recording)
      : edition(recording.edition()),
        source(File(fcntl(recording.trace().descriptor(), F_DUPFD_CLOEXEC, 0),
                    recording.trace().path()),
               source::TraceSource::Rings::kIgnore, builder, decoder) {}

  void OnRows(model::Batch batch) override {
    summarizer.OnRows(batch);
    examiner.OnRows(batch);
  }

  void OnSettled(Time time) override { summarizer.OnSettled(time); }

  void Finish() {
    source.Finish();
    builder.Flush();
  }

  int edition;
  model::Catalog catalog;
  analysis::Summarizer summarizer;
  analysis::Examiner examiner;
  model::Builder builder{catalog, *this};
  format::Decoder decoder;
  source::TraceSource source;
  size_t notes_said = 0;
  std::optional<HangWatch> hangs;
};

Receipt::Receipt(const launch::Recording& recording, std::optional<Duration> hang_after)
    : recording_(recording), hang_after_(hang_after) {}
Receipt::~Receipt() = default;

bool Receipt::Update() {
  try {
    const bool trouble = SayTrouble();
    const bool caught_up = Follow(kReadingPerUpdate);
    if (caught_up && !trouble) WatchForHang();
    return caught_up;
  } catch (const std::exception& error) {
    SayOnce(error.what());
    return true;
  }
}

void Receipt::Conclude() {
  try {
    if (SayTrouble()) return;
    if (Follow(kReadingAtExit)) {
      reading_->Finish();
      SayNotes();
      SayHeadline();
      SayVerdict();
    } else {
      Say("events came faster than they could be summed up here; the summary has any losses");
    }
    if (const uint32_t count = recording_.stragglers(); count > 0) {
      Say("the trace grows until " + Counted(count, "more process ends", "more processes end"));
    }
    const File& trace = recording_.trace();
    Say("wrote " + trace.path() + " (" + FormatBytes(trace.Size()) + "); next: gpurec " +
        (has_verdict_ ? "postmortem " : "summary ") + ShellWord(trace.path()));
  } catch (const std::exception& error) {
    SayOnce(error.what());
  }
}

// True once it has caught up.
bool Receipt::Follow(Duration budget) {
  if (!reading_ || reading_->edition != recording_.edition()) {
    reading_ = std::make_unique<Reading>(recording_);
    if (hang_after_) reading_->hangs.emplace(*hang_after_);
  }
  Reading& reading = *reading_;
  const auto deadline = steady_clock::now() + budget;
  bool more = true;
  while (steady_clock::now() < deadline) {
    more = reading.source.Step();
    if (!more) break;
    reading.builder.Settle(reading.source.Settled());
  }
  SayNotes();
  return !more;
}

void Receipt::SayNotes() {
  Reading& reading = *reading_;
  while (reading.notes_said < reading.catalog.notes.size()) {
    SayOnce(reading.catalog.notes[reading.notes_said++].text);
  }
}

void Receipt::WatchForHang() {
  Reading& reading = *reading_;
  const Time now = recording_.manifest().clock.Now();
  if (!reading.hangs || !reading.hangs->Look(reading.source.ListAwaited(), now)) return;
  Say("GPU work has been pending for " + FormatDuration(reading.hangs->limit()) +
      " and none of it has finished; the program runs on");
  // Finishing uses a reading up, so a copy of this process does that.
  const pid_t copy = fork();
  if (copy == 0) {
    try {
      reading.Finish();
      for (const std::string& line :
           Split(report::PostmortemText(reading.examiner.Finish(reading.catalog, now),
                                        reading.catalog),
                 '\n')) {
        Say(line);
      }
    } catch (const std::exception& error) {
      Say(error.what());
    }
    _exit(0);
  }
  if (copy > 0) waitpid(copy, nullptr, 0);
}

void Receipt::SayVerdict() {
  if (recording_.manifest().program_status == 0) return;
  for (const std::string& line : report::Verdict(reading_->examiner.Finish(reading_->catalog))) {
    Say(line);
    has_verdict_ = true;
  }
}

void Receipt::SayHeadline() {
  const analysis::Summary summary = reading_->summarizer.Finish(reading_->catalog);
  if (!said_.contains(summary.why_empty)) Say(report::Headline(summary));
}

bool Receipt::SayTrouble() {
  const std::optional<std::string> trouble = recording_.Trouble();
  if (trouble) SayOnce(*trouble);
  return trouble.has_value();
}

void Receipt::SayOnce(const std::string& text) {
  if (said_.insert(text).second) Say(text);
}

}  // namespace gpurec::cli
