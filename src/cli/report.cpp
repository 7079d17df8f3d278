#include "base/quantity.h"
#include "cli/input_flags.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "cli/verb.h"
#include "report/html.h"

namespace gpurec::cli {
namespace {

class Report final : public Verb {
 public:
  void Declare(Flags flags) override {
    DeclareInput(flags, input_);
    flags.Option("-o,--output", "FILE", output_, "The HTML file to write; - for stdout");
  }

  int Run() override {
    if (output_.empty()) throw UsageError("name the file to write, as in -o run.html");
    OutputFile file(output_, input_.paths());
    file.Write(report::ReportPage(input_));
    const uint64_t size = file.Commit();
    if (output_ != "-")
      Say("wrote " + output_ + " (" + FormatBytes(size) + "); open it in a browser");
    return 0;
  }

 private:
  report::Input input_;
  std::string output_;
};

const Listing listing("report", "Write one HTML file that tells the whole run", Instance<Report>);

}  // namespace
}  // namespace gpurec::cli
