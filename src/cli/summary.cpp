#include "analysis/summary.h"

#include <algorithm>

#include "cli/input.h"
#include "cli/summary_json.h"
#include "cli/summary_output.h"
#include "cli/terminal.h"
#include "cli/verb.h"

namespace gpurec::cli {
namespace {

using analysis::Grouping;

class Summary final : public Verb {
 public:
  void Declare(Flags flags) override {
    input_.Declare(flags);
    flags.Json(json_);
    flags.Count("--top", top_, "Rows in each table of the text (default 10; 0 for all)");
    flags.Option("--by", "WHAT", by_, "One table, by kernel, line, function, zone, op or step");
    flags.Switch("--libraries", breakdown_.libraries,
                 "By line or function: the innermost frame, even if it is not your own code");
    flags.Switch("--shapes", breakdown_.shapes, "By op: a row for each set of input shapes");
  }

  int Run() override {
    const bool by_step = by_ == "step";
    if (!by_.empty() && !by_step) breakdown_.by = GroupingFor(by_);
    analysis::SummaryOptions options = input_.SummaryOptions();
    if (by_step) options.max_steps = SIZE_MAX;
    analysis::Summarizer summarizer(options);
    const model::Catalog catalog = input_.Read(summarizer);
    const analysis::Summary summary = summarizer.Finish(catalog);

    const TextLimits limits{.rows = top_ > 0 ? top_ : SIZE_MAX, .width = TerminalWidth()};
    if (json_) {
      Json json = SummaryJson(summary, catalog);
      if (!by_.empty()) {
        json["by"] = by_;
        json["rows"] = by_step ? StepListJson(summary.steps) : BreakdownJson(summary, breakdown_);
      }
      PrintJson(json);
    } else if (by_.empty()) {
      Print(SummaryText(summary, catalog, limits));
    } else {
      Print(by_step ? StepsText(summary, catalog, limits)
                    : BreakdownText(summary, catalog, breakdown_, limits));
    }
    return 0;
  }

 private:
  static Grouping GroupingFor(const std::string& word) {
    const auto* found = std::ranges::find(analysis::kGroupingWords, word);
    if (found == analysis::kGroupingWords.end()) {
      throw UsageError("--by takes kernel, line, function, zone, op or step, and not " + word);
    }
    return static_cast<Grouping>(found - analysis::kGroupingWords.begin());
  }

  Input input_;
  bool json_ = false;
  size_t top_ = 10;
  std::string by_;
  analysis::BreakdownOptions breakdown_;
};

const Listing listing("summary", "Where the GPU's time went, and what to do about it",
                      Instance<Summary>);

}  // namespace
}  // namespace gpurec::cli
