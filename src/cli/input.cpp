#include "cli/input.h"

#include <algorithm>
#include <cctype>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/progress.h"
#include "cli/terminal.h"

namespace gpurec::cli {
namespace {

std::string Lower(std::string text) {
  std::ranges::transform(text, text.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return text;
}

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

}  // namespace

void Input::Declare(Flags flags, const std::string& help) {
  flags.Operands("TRACE", paths_, help);
  flags.Option("--from", "TIME", from_, "Only from this long after the start, such as 1.5s");
  flags.Option("--to", "TIME", to_, "Only up to this long after the start");
  flags.Option("--steps", "RANGE", steps_, "Only these steps, counted from 1: 7, 10-20 or 10-");
  flags.Option("--rank", "LIST", ranks_, "Only these ranks, such as 0,4-7");
  flags.Option("--device", "LIST", devices_, "Only the devices with these ordinals");
  flags.Option("--name", "TEXT", name_, "Only the GPU work with this in its name, in any case");
  flags.Switch("--align", align_, "Move each rank's clock so that collectives end together");
  flags.Option("--step-zone", "NAME", step_zone_, "The zone or the mark that is one step");
  flags.Option("--comm", "LIST", comm_, "Kernels with one of these in their names communicate");
}

bool Input::narrows() const { return align_ || leaves_out(); }

bool Input::leaves_out() const {
  return !(from_ + to_ + steps_ + ranks_ + devices_ + name_).empty();
}

analysis::SummaryOptions Input::SummaryOptions() const {
  analysis::SummaryOptions options{.step_name = step_zone_,
                                   .comm_words = Split(Lower(comm_), ','),
                                   .narrowed = leaves_out(),
                                   .all_work = name_.empty()};
  if (steps_.empty() || !from_.empty()) return options;
  options.first_step = Selection().first_step;
  options.start_of_steps = [chosen = Selection()](const auto& process, const auto* device) {
    return chosen.StepsOf(&process, device).device.start;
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

analysis::Selection Input::Selection() const {
  if (!selection_) selection_ = Select();
  return *selection_;
}

analysis::Selection Input::Select() const {
  analysis::Selection selection{.from = TimeFlag("--from", from_),
                                .to = TimeFlag("--to", to_),
                                .ranks = ListFlag("--rank", ranks_),
                                .devices = ListFlag("--device", devices_),
                                .name = Lower(name_)};
  if (selection.to && *selection.to <= selection.from.value_or(Duration())) {
    throw UsageError("--to must be later than --from");
  }
  const std::optional<analysis::Range> numbers = analysis::ParseRange(steps_);
  if (!steps_.empty() && (!numbers || numbers->first == 0)) {
    throw UsageError("--steps counts from 1 and takes 7, 10-20 or 10-, and not " + steps_);
  }
  // Each of these passes sees the clocks as the one before has left them.
  const auto look = [&](const char* activity, size_t max_steps, const auto& use) {
    analysis::Summarizer summarizer(
        {.step_name = step_zone_, .comm_words = Split(Lower(comm_), ','), .max_steps = max_steps});
    analysis::Narrower narrower({.ranks = selection.ranks, .run_offsets = selection.run_offsets},
                                summarizer);
    const model::Catalog catalog = ReadAll(narrower, activity);
    use(summarizer.Finish(catalog));
  };
  if (align_) look("aligning", 1, [&](const auto& summary) { selection.Align(summary.ranks); });
  if (numbers) {
    look("finding steps", SIZE_MAX,
         [&](const auto& summary) { selection.ChooseSteps(summary, *numbers); });
  }
  return selection;
}

source::ReadOptions Input::OptionsFor(analysis::Narrower& narrower) const {
  return {.from = align_ ? std::nullopt : narrower.selection().from,
          .to = align_ ? std::nullopt : narrower.selection().to,
          .opened = [&narrower](const model::Catalog& catalog) { narrower.Open(catalog); },
          .cache = &cache_};
}

model::Catalog Input::ReadAll(model::Consumer& consumer, const char* activity,
                              source::ReadOptions options) const {
  Progress progress(activity);
  options.progress = std::ref(progress);
  options.cache = &cache_;
  return source::ReadTraces(paths_, consumer, options);
}

}  // namespace gpurec::cli
