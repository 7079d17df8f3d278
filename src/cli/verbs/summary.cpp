#include "show/request/summary.h"

#include "cli/input_flags.h"
#include "cli/terminal.h"
#include "cli/verb.h"

namespace gpurec::cli {
namespace {

class Summary final : public Verb {
 public:
  void Declare(Flags flags) override {
    DeclareInput(flags, input_);
    flags.Json(request_.json);
    flags.Top(top_);
    flags.Choice("--by", {"kernel", "line", "function", "zone", "op", "module", "step", "request"},
                 request_.by, "One table in place of the others");
    flags.Switch("--idle", request_.idle,
                 "Weigh the rows by the GPU's idle time, where the host was");
    flags.Switch("--critical", request_.critical,
                 "Weigh the rows by their time on the critical path");
    flags.Switch("--libraries", request_.libraries,
                 "By line or function: the innermost frame, even if it is not your own code");
    flags.Switch("--shapes", request_.shapes, "By op: a row for each set of input shapes");
  }

  int Run() override {
    request_.limits = LimitsFor(top_);
    Print(report::Summarize(input_, request_));
    return 0;
  }

 private:
  report::Input input_;
  report::SummaryRequest request_;
  size_t top_ = 10;
};

const Listing summary_listing("summary", "Where the GPU's time went, and what to do about it",
                              Instance<Summary>);

}  // namespace
}  // namespace gpurec::cli
