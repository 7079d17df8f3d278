#include "read/replay/overruns.h"

#include <fmt/format.h>

#include <utility>

#include "base/quantity.h"
#include "read/replay/sdk_replay.h"
#include "trace/format/open_scopes.h"
#include "trace/format/open_work.h"

namespace gpurec::model {
namespace {

std::string Consequence(Limit limit, uint64_t count) {
  switch (limit) {
    case Limit::kOpenCalls:
      return fmt::format(
          "had over {} calls open at once, so {} no end, and totals of calls are lower bounds",
          FormatCount(format::OpenWork::kMaxOpenCalls), Counted(count, "call has", "calls have"));
    case Limit::kLaunches:
      return fmt::format(
          "had more launches queued than a reader can keep, so {} listed twice, once as unfinished "
          "and once with no launch; check that TMPDIR has room, or wait for the GPU more often",
          Counted(count, "operation is", "operations are"));
    case Limit::kRanges:
      return fmt::format(
          "had over {} ranges or GPU zones open at once, so {} listed as unfinished, and totals of "
          "zones are lower bounds",
          FormatCount(format::OpenScopes::kMaxGpuZones),
          Counted(count, "that ended is", "that ended are"));
    case Limit::kRequests:
      return fmt::format("had over {} requests in open zones at once, so {} left out",
                         FormatCount(format::OpenRequests::kMaxCount),
                         Counted(count, "id is", "ids are"));
    case Limit::kAllocations:
      return fmt::format(
          "had over {} allocations live at once, so {} left out, and its memory figures are upper "
          "bounds",
          FormatCount(SdkReplay::kMaxLiveAllocations), Counted(count, "free is", "frees are"));
    case Limit::kZoneDepth:
      return fmt::format("had zones over {} deep, so {} left out",
                         FormatCount(format::OpenZones::kMaxDepth),
                         Counted(count, "outer one is", "outer ones are"));
    case Limit::kPathDepth:
      return fmt::format("has origins over {} deep, and their inner part is left out",
                         FormatCount(Paths::kMaxDepth));
    case Limit::kDefinitions:
      return "has more names, stacks, labels, pools or devices than a trace may, so some rows lack "
             "them";
  }
  return {};
}

}  // namespace

void Overruns::AddNotes(const Process& process, Catalog& catalog) {
  for (const auto& [limit, count] : std::exchange(counts_, {})) {
    const std::string who = process.pid ? fmt::format("process {}", *process.pid) : "a process";
    catalog.notes.push_back({.run = process.run,
                             .process = &process,
                             .text = who + " " + Consequence(limit, count),
                             .kind = event::NoteKind::kGap});
  }
}

}  // namespace gpurec::model
