#include "show/json/postmortem.h"

#include "cli/input_flags.h"
#include "cli/terminal.h"
#include "record/launch/control.h"
#include "show/text/postmortem.h"

namespace gpurec::cli {
namespace {

class Examine final : public Verb {
 public:
  void Declare(Flags flags) override {
    DeclareInput(flags, input_);
    flags.Json(json_);
  }

  int Run() override {
    analysis::Examiner examiner(input_.SummaryOptions().comm_patterns);
    const std::optional<Time> now = NowIfLive();
    const model::Catalog catalog = input_.Read(examiner);
    const analysis::Postmortem postmortem = examiner.Finish(catalog, now);
    if (json_) {
      PrintJson(report::PostmortemJson(postmortem, catalog));
    } else {
      Print(report::PostmortemText(postmortem, catalog));
    }
    return 0;
  }

 private:
  // The traces are put on the clock of the first.
  std::optional<Time> NowIfLive() {
    try {
      return launch::Control(input_.paths().front()).Now();
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  report::Input input_;
  bool json_ = false;
};

const Listing postmortem_listing("postmortem",
                                 "How the run ended: what was running, queued and holding memory",
                                 Instance<Examine>);

}  // namespace

}  // namespace gpurec::cli
