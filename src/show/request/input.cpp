#include "show/request/input.h"

#include <algorithm>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "read/files/inputs.h"

namespace gpurec::report {
namespace {

std::optional<Duration> TimeFlag(const std::string& flag, const std::string& text) {
  constexpr Duration kLongest{int64_t{1} << 60};
  if (text.empty()) return std::nullopt;
  const std::optional<Duration> time = ParseDuration(text == "0" ? "0s" : text);
  if (time) return std::min(*time, kLongest);
  throw UsageError(flag + " takes a time since the start, such as 1.5s or 200ms, and not " + text);
}

std::vector<analysis::Range> ListFlag(const std::string& flag, const std::string& text) {
  std::vector<analysis::Range> ranges;
  const std::vector<std::string> pieces = Split(text, ',');
  for (const std::string& piece : pieces) {
    if (const auto range = analysis::ParseRange(piece)) ranges.push_back(*range);
  }
  if (ranges.size() == pieces.size() && ranges.empty() == text.empty()) return ranges;
  throw UsageError(flag + " takes numbers, such as 3 or 0,4-7, and not " + text);
}

// All that needs no reading.
analysis::Selection ParseSelection(const Narrowing& by) {
  analysis::Selection selection{.from = TimeFlag("--from", by.from),
                                .to = TimeFlag("--to", by.to),
                                .ranks = ListFlag("--rank", by.ranks),
                                .devices = ListFlag("--device", by.devices),
                                .name = Lower(by.name)};
  if (selection.to && *selection.to <= selection.from.value_or(Duration())) {
    throw UsageError("--to must be later than --from");
  }
  const std::optional<analysis::Range> numbers = analysis::ParseRange(by.steps);
  if (!by.steps.empty() && (!numbers || numbers->first == 0)) {
    throw UsageError("--steps counts from 1 and takes 7, 10-20 or 10-, and not " + by.steps);
  }
  return selection;
}

}  // namespace

void Input::Prepare() const {
  files::OpenInputs(paths_, ProgressOf("reading"), &cache_);
  Selection();
}

files::Progress Input::ProgressOf(const char* activity) const {
  return watcher_ ? watcher_(activity) : nullptr;
}

bool Input::narrows() const { return narrowing_.align || leaves_out(); }

bool Input::leaves_out() const {
  const Narrowing& by = narrowing_;
  return !(by.from + by.to + by.steps + by.ranks + by.devices + by.name).empty();
}

analysis::SummaryOptions Input::SummaryOptions() const {
  analysis::SummaryOptions options{.step_name = narrowing_.step_zone,
                                   .comm_patterns = Split(Lower(narrowing_.comm), ','),
                                   .narrowed = leaves_out(),
                                   .all_work = narrowing_.name.empty()};
  if (narrowing_.steps.empty() || !narrowing_.from.empty()) return options;
  options.first_step = Selection().first_step;
  options.start_of_steps = [chosen = Selection()](const auto& process, const auto* device) {
    return chosen.StepsOf(&process, device).device.start;
  };
  options.known_limits = [chosen = Selection()](const auto& process, const auto* device) {
    return chosen.StepsOf(&process, device).limits;
  };
  return options;
}

model::Catalog Input::Read(model::Consumer& consumer) const {
  if (!narrows()) return ReadAll(consumer, "reading");
  analysis::Narrower narrower(Selection(), consumer);
  return ReadAll(narrower, "reading", OptionsFor(narrower));
}

Input Input::With(const std::string& path) const {
  Input other = *this;
  other.paths_ = {path};
  other.cache_ = {};
  other.selection_.reset();
  return other;
}

void Input::BecomePart(std::optional<analysis::JobClock> clock) {
  job_ = std::move(clock);
  selection_.reset();
  if (job_) return;
  ParseSelection(narrowing_);
  narrowing_ = {
      .ranks = narrowing_.ranks, .step_zone = narrowing_.step_zone, .comm = narrowing_.comm};
}

analysis::Selection Input::Selection() const {
  if (!selection_) selection_ = Select();
  return *selection_;
}

analysis::Selection Input::Select() const {
  analysis::Selection selection = ParseSelection(narrowing_);
  selection.job = job_;
  // Each of these passes sees the clocks as the one before has left them.
  const auto look = [&](const char* activity, size_t max_steps, const auto& use) {
    analysis::Summarizer summarizer({.step_name = narrowing_.step_zone,
                                     .comm_patterns = Split(Lower(narrowing_.comm), ','),
                                     .max_steps = max_steps,
                                     .replays = false});
    analysis::Narrower narrower({.ranks = selection.ranks, .run_offsets = selection.run_offsets},
                                summarizer);
    const model::Catalog catalog = ReadAll(narrower, activity);
    use(summarizer.Finish(catalog));
  };
  if (narrowing_.align) {
    look("aligning", 1, [&](const auto& summary) {
      job_ ? selection.AlignWithJob(*job_, summary) : selection.Align(summary.ranks);
    });
  }
  if (const std::optional<analysis::Range> numbers = analysis::ParseRange(narrowing_.steps)) {
    look("finding steps", SIZE_MAX,
         [&](const auto& summary) { selection.ChooseSteps(summary, *numbers); });
  }
  return selection;
}

files::ReadOptions Input::OptionsFor(analysis::Narrower& narrower) const {
  const bool has_other_clock = narrowing_.align || job_;
  return {.from = has_other_clock ? std::nullopt : narrower.selection().from,
          .to = has_other_clock ? std::nullopt : narrower.selection().to,
          .progress = ProgressOf("reading"),
          .opened = [&narrower](const model::Catalog& catalog) { narrower.Open(catalog); },
          .cache = &cache_};
}

model::Catalog Input::ReadAll(model::Consumer& consumer, const char* activity,
                              files::ReadOptions options) const {
  options.progress = ProgressOf(activity);
  options.cache = &cache_;
  return files::ReadTraces(paths_, consumer, options);
}

}  // namespace gpurec::report
