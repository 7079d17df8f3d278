#include "analysis/summary.h"

#include "cli/input.h"
#include "cli/summary_output.h"
#include "cli/terminal.h"
#include "cli/verb.h"

namespace gpurec::cli {
namespace {

class Summary final : public Verb {
 public:
  void Declare(Flags flags) override {
    input_.Declare(flags);
    flags.Json(json_);
    flags.Count("--top", top_, "Rows in each table of the text (default 10; 0 for all)");
  }

  int Run() override {
    analysis::Summarizer summarizer;
    const model::Catalog catalog = input_.Read(summarizer);
    const analysis::Summary summary = summarizer.Finish(catalog);
    Print(json_ ? SummaryJson(summary, catalog)
                : SummaryText(summary, catalog,
                              {.rows = top_ > 0 ? top_ : SIZE_MAX, .width = TerminalWidth()}));
    return 0;
  }

 private:
  Input input_;
  bool json_ = false;
  size_t top_ = 10;
};

const Listing listing("summary", "Where the GPU's time went", Instance<Summary>);

}  // namespace
}  // namespace gpurec::cli
