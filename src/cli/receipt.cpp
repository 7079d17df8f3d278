#include "cli/receipt.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/process.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/hang_watch.h"
#include "cli/memory_gauge.h"
#include "cli/terminal.h"
#include "read/files/gpurec/trace_input.h"
#include "show/text/postmortem.h"
#include "show/text/summary.h"

namespace gpurec::cli {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr auto kReadingPerUpdate = milliseconds(20);

// The first is in CPU time, so that a busy machine gets as far as an idle one.
constexpr auto kReadingAtExit = std::chrono::seconds(2);
constexpr auto kWaitingAtExit = std::chrono::seconds(15);

constexpr model::Allowance kAllowance{.definition_bytes = 12 * kMiB,
                                      .live_allocations = size_t{1} << 16};

// It leaves room under 64 MiB for what can come between two looks, such as a table that doubles.
constexpr size_t kMostMemory = 48 * kMiB;

constexpr size_t kEndedKept = 1024;

struct Overgrown : std::exception {
  const char* what() const noexcept override {
    return "too much is going on at once to follow it here, in the little memory that run takes";
  }
};

Duration CpuTime() { return Duration(Clock::ReadNs(CLOCK_THREAD_CPUTIME_ID)); }

}  // namespace

struct Receipt::Reading final : model::Consumer {
  explicit Reading(const launch::Recording& recording)
      : edition(recording.edition()),
        input(File(fcntl(recording.trace().descriptor(), F_DUPFD_CLOEXEC, 0),
                   recording.trace().path()),
              files::TraceInput::Rings::kIgnore, builder, decoder) {}

  void OnRows(model::Batch batch) override {
    summarizer.OnRows(batch);
    examiner.OnRows(batch);
    CheckMemory();
  }

  void OnSettled(Time time) override { summarizer.OnSettled(time); }

  // False at the end of the file.
  bool Step() {
    if (!input.Step()) return false;
    builder.Settle(input.Settled());
    if (input.replay().ended_count() > next_forgetting) ForgetEnded();
    CheckMemory();
    return true;
  }

  void ForgetEnded() {
    std::set<const model::Process*> processes = input.replay().ListForgettable();
    summarizer.Forget(processes);
    examiner.Forget(catalog, processes);
    input.replay().Forget(processes);
    forgotten += processes.size();
    next_forgetting = kEndedKept + (2 * input.replay().ended_count());
  }

  void CheckMemory() const {
    if (gauge.Exceeds(kMostMemory)) throw Overgrown();
  }

  void Finish() {
    input.Finish();
    builder.Flush();
  }

  int edition;
  MemoryGauge gauge;
  model::Catalog catalog;
  analysis::Summarizer summarizer{{.brief = true}};
  analysis::Examiner examiner;
  model::Builder builder{catalog, *this, kAllowance};
  format::Decoder decoder;
  files::TraceInput input;
  size_t notes_said = 0;
  std::set<std::string> notes_kept;
  size_t next_forgetting = kEndedKept;
  uint64_t forgotten = 0;
  std::optional<HangWatch> hangs;
};

Receipt::Receipt(const launch::Recording& recording, std::optional<Duration> hang_after)
    : recording_(recording), hang_after_(hang_after) {}
Receipt::~Receipt() = default;

bool Receipt::Update() {
  try {
    const bool trouble = SayTrouble();
    if (gave_up_) return true;
    const bool caught_up = Follow(kReadingPerUpdate, kReadingPerUpdate);
    if (caught_up && !trouble) WatchForHang();
    return caught_up;
  } catch (const Overgrown& error) {
    GiveUp();
    Say(std::string(error.what()) + "; the recording goes on, but notes" +
        (hang_after_ ? " and hangs" : "") + " are told only by gpurec summary and postmortem");
    return true;
  } catch (const std::exception& error) {
    SayOnce(error.what());
    return true;
  }
}

void Receipt::Conclude() {
  try {
    if (SayTrouble()) return;
    SumUp();
    if (const uint32_t count = recording_.stragglers(); count > 0) {
      Say("the trace grows until " + Counted(count, "more process ends", "more processes end"));
    }
    const std::string path = recording_.TracePath();
    Say("wrote " + path + " (" + FormatBytes(recording_.trace().Size()) + "); next: gpurec " +
        (wants_postmortem_ ? "postmortem " : "summary ") + ShellWord(path));
  } catch (const std::exception& error) {
    SayOnce(error.what());
  }
}

void Receipt::SumUp() {
  try {
    if (!gave_up_ && Follow(kWaitingAtExit, kReadingAtExit)) {
      reading_->Finish();
      SayNotes();
      SayHeadline();
      SayVerdict();
      return;
    }
    if (!gave_up_) {
      reading_->input.SkipTheRest();
      SayNotes();
    }
  } catch (const Overgrown&) {
    GiveUp();
  }
  Say(std::string(gave_up_ ? "too much went on at once to be"
                           : "events came faster than they could be") +
      " summed up here; the summary has any losses and notes");
  wants_postmortem_ = recording_.manifest().program_status != 0;
}

void Receipt::GiveUp() {
  gave_up_ = true;
  reading_.reset();
  malloc_trim(0);
}

// True once it has caught up.
bool Receipt::Follow(Duration time, Duration cpu_time) {
  if (!reading_ || reading_->edition != recording_.edition()) {
    reading_ = std::make_unique<Reading>(recording_);
    if (hang_after_) reading_->hangs.emplace(*hang_after_);
  }
  const auto deadline = steady_clock::now() + time;
  const Duration cpu_deadline = CpuTime() + cpu_time;
  while (reading_->Step()) {
    SayNotes();
    if (steady_clock::now() >= deadline || CpuTime() >= cpu_deadline) return false;
  }
  return true;
}

void Receipt::SayNotes() {
  Reading& reading = *reading_;
  std::deque<model::Note>& notes = reading.catalog.notes;
  size_t kept = reading.notes_said;
  for (size_t index = kept; index < notes.size(); ++index) {
    SayOnce(notes[index].text);
    // Every process of a run may have the same to say.
    if (reading.notes_kept.insert(notes[index].text).second) std::swap(notes[kept++], notes[index]);
  }
  notes.resize(reading.notes_said = kept);
}

void Receipt::WatchForHang() {
  Reading& reading = *reading_;
  const Time now = recording_.manifest().clock.Now();
  if (!reading.hangs || !reading.hangs->Look(reading.input.replay().ListAwaited(), now)) return;
  Say("GPU work has been pending for " + FormatDuration(reading.hangs->limit()) +
      " and none of it has finished; the program runs on");
  // Finishing uses a reading up, so a copy of this process does that. It hands its text back, since
  // it would wait for a stderr that is blocked, and we for it.
  const File handed(memfd_create("postmortem", MFD_CLOEXEC), "a post-mortem");
  const pid_t copy = fork();
  if (copy == 0) {
    dup2(handed.descriptor(), STDERR_FILENO);
    SayPostmortem(now);
    _exit(0);
  }
  if (copy > 0) waitpid(copy, nullptr, 0);
  Bytes text(handed.Size());
  handed.ReadAt(0, text);
  SayAgain({text.begin(), text.end()});
}

void Receipt::SayPostmortem(Time now) {
  Reading& reading = *reading_;
  try {
    reading.Finish();
    const analysis::Postmortem postmortem = reading.examiner.Finish(reading.catalog, now);
    for (const std::string& line :
         Split(report::PostmortemText(postmortem, reading.catalog), '\n')) {
      Say(line);
    }
    if (reading.forgotten > 0) {
      Say("and " + Counted(reading.forgotten, "process", "processes") +
          " ended earlier, with no work left unfinished");
    }
    SayWhatIsLeftOut();
  } catch (const std::exception& error) {
    Say(error.what());
  }
}

void Receipt::SayVerdict() {
  if (recording_.manifest().program_status == 0) return;
  for (const std::string& line : report::Verdict(reading_->examiner.Finish(reading_->catalog))) {
    Say(line);
    wants_postmortem_ = true;
  }
  if (wants_postmortem_) SayWhatIsLeftOut();
}

void Receipt::SayWhatIsLeftOut() {
  if (std::ranges::any_of(reading_->catalog.processes, &model::Process::lacks_definitions)) {
    Say("there are more names and stacks than run keeps; gpurec postmortem has any that this "
        "lacks");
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
