// Opening traces, and the reports on them.

#include "show/html/html.h"
#include "show/reader/boundary.h"

using namespace gpurec;
using namespace gpurec::reader;

gpurec_status gpurec_trace_open(const gpurec_trace_options* options, gpurec_trace** trace) {
  return Answer([&] {
    gpurec_trace*& result = Given(trace);
    const gpurec_trace_options asked = Load(options);
    if (asked.path_count == 0) throw UsageError("name a trace, or a folder of them");
    report::Input input;
    for (const char* path : std::span(&Given(asked.paths), asked.path_count)) {
      input.paths().emplace_back(&Given(path));
    }
    input.narrowing() = {.from = OrEmpty(asked.from),
                         .to = OrEmpty(asked.to),
                         .steps = OrEmpty(asked.steps),
                         .ranks = OrEmpty(asked.rank),
                         .devices = OrEmpty(asked.device),
                         .name = OrEmpty(asked.name),
                         .step_zone = OrEmpty(asked.step_zone),
                         .comm = OrEmpty(asked.comm),
                         .align = (asked.flags & GPUREC_TRACE_ALIGN) != 0};
    input.Watch([](const char* /*activity*/) -> files::Progress {
      return [](uint64_t /*done*/, uint64_t /*all*/) {
        // No Error, which an importer would take for damage and go on.
        if (IsCancelled()) throw std::runtime_error("cancelled");
      };
    });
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
