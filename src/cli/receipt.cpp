#include "cli/receipt.h"

#include <fcntl.h>

#include "base/process.h"
#include "base/quantity.h"
#include "cli/summary_output.h"
#include "cli/terminal.h"
#include "source/trace_source.h"

namespace gpurec::cli {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr auto kReadingPerUpdate = milliseconds(20);
constexpr auto kReadingAtExit = milliseconds(100);

}  // namespace

struct Receipt::Reading {
  explicit Reading(const launch::Recording& recording)
      : collector(recording.collectors_started()),
        source(File(fcntl(recording.trace().descriptor(), F_DUPFD_CLOEXEC, 0),
                    recording.trace().path()),
               source::TraceSource::Rings::kIgnore, builder, decoder) {}

  int collector;
  model::Catalog catalog;
  analysis::Summarizer summarizer;
  model::Builder builder{catalog, summarizer};
  format::Decoder decoder;
  source::TraceSource source;
  size_t notes_said = 0;
};

Receipt::Receipt(const launch::Recording& recording) : recording_(recording) {}
Receipt::~Receipt() = default;

bool Receipt::Update() {
  try {
    SayTrouble();
    return Follow(kReadingPerUpdate);
  } catch (const std::exception& error) {
    SayOnce(error.what());
    return true;
  }
}

void Receipt::Conclude() {
  try {
    if (SayTrouble()) return;
    if (Follow(kReadingAtExit)) {
      SayHeadline();
    } else {
      Say("events came faster than they could be summed up here; the summary has any losses");
    }
    if (const uint32_t count = recording_.stragglers(); count > 0) {
      Say("the trace grows until " + Counted(count, "more process ends", "more processes end"));
    }
    const File& trace = recording_.trace();
    Say("wrote " + trace.path() + " (" + FormatBytes(trace.Size()) + "); next: gpurec summary " +
        ShellWord(trace.path()));
  } catch (const std::exception& error) {
    SayOnce(error.what());
  }
}

// True once it has caught up.
bool Receipt::Follow(Duration budget) {
  if (!reading_ || reading_->collector != recording_.collectors_started()) {
    reading_ = std::make_unique<Reading>(recording_);
  }
  Reading& reading = *reading_;
  const auto deadline = steady_clock::now() + budget;
  bool more = true;
  while (steady_clock::now() < deadline) {
    more = reading.source.Step();
    if (!more) break;
    reading.builder.Settle(reading.source.Settled());
  }
  while (reading.notes_said < reading.catalog.notes.size()) {
    SayOnce(reading.catalog.notes[reading.notes_said++].text);
  }
  return !more;
}

void Receipt::SayHeadline() {
  reading_->source.Finish();
  reading_->builder.Flush();
  const analysis::Summary summary = reading_->summarizer.Finish(reading_->catalog);
  if (!said_.contains(summary.why_empty)) Say(Headline(summary));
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
