// Opening traces, and the reports on them.

#include "show/html/html.h"
#include "show/reader/boundary.h"

using namespace gpurec;
using namespace gpurec::reader;

gpurec_status gpurec_trace_open(const gpurec_trace_options* options, gpurec_trace** trace) {
  return Answer([&] {
    gpurec_trace*& result = Given(trace);
    report::Input input = InputFrom(options);
    input.Prepare();
    result = new gpurec_trace{std::move(input)};
  });
}

void gpurec_trace_close(gpurec_trace* trace) { delete trace; }

gpurec_status gpurec_trace_summary(const gpurec_trace* trace, const gpurec_print_options* options,
                                   gpurec_bytes* text) {
  return Answer([&] {
    HandOver(report::Summarize(report::Input(Given(trace).input), RequestFrom(options)), text);
  });
}

gpurec_status gpurec_trace_report(const gpurec_trace* trace, gpurec_bytes* html) {
  return Answer([&] { HandOver(report::ReportPage(report::Input(Given(trace).input)), html); });
}
