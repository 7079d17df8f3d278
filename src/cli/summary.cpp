#include "analysis/summary.h"

#include "cli/summary_output.h"
#include "cli/terminal.h"
#include "cli/verb.h"
#include "source/read.h"

namespace gpurec::cli {
namespace {

class Summary final : public Verb {
 public:
  void Declare(Flags flags) override {
    flags.Traces(traces_);
    flags.Json(json_);
    flags.Count("--top", top_, "Rows in each table of the text (default 10; 0 for all)");
  }

  int Run() override {
    analysis::Summarizer summarizer;
    const model::Catalog catalog = source::ReadTraces(traces_, summarizer);
    const analysis::Summary summary = summarizer.Finish(catalog);
    Print(json_ ? SummaryJson(summary, catalog)
                : SummaryText(summary, catalog,
                              {.rows = top_ > 0 ? top_ : SIZE_MAX, .width = TerminalWidth()}));
    return 0;
  }

 private:
  std::vector<std::string> traces_;
  bool json_ = false;
  size_t top_ = 10;
};

}  // namespace

Verb& SummaryVerb() {
  static Summary verb;
  return verb;
}

}  // namespace gpurec::cli
