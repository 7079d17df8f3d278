#include "analysis/summary/health.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

bool IsWhole(const model::Run& run) { return run.closed && run.damaged_bytes == 0; }

}  // namespace

std::string WhyNotWhole(const model::Run& run) {
  if (IsWhole(run)) return "";
  if (run.damaged_bytes > 0) {
    return fmt::format(
        "{} is damaged: {} were skipped and the rest was read; if it is a copy, "
        "copy it again",
        run.path, Counted(run.damaged_bytes, "byte"));
  }
  if (run.is_save)
    return run.path + " was saved while the run went on, so its last work has no end";
  return run.path + " has no end: it is still being recorded, or was cut short";
}

bool IsComplete(const model::Catalog& catalog) {
  return std::ranges::all_of(catalog.runs, IsWhole) &&
         std::ranges::all_of(catalog.processes, &model::Process::complete);
}

uint64_t CountLost(const model::Catalog& catalog) {
  uint64_t lost = 0;
  for (const model::Loss& loss : catalog.losses) Accumulate(lost, loss.count);
  return lost;
}

std::string DescribeLosses(const model::Catalog& catalog) {
  using enum event::LossKind;
  uint64_t events = 0;
  uint64_t names = 0;
  uint64_t processes = 0;
  bool cut = false;
  for (const model::Loss& loss : catalog.losses) {
    switch (loss.kind) {
      case kDefinitionRingFull:
      case kNameLimit:
      case kNameCut:
      case kPathLimit: Accumulate(names, loss.count); break;
      case kProcessUnrecorded: Accumulate(processes, loss.count); break;
      case kTraceCut: cut = true; break;
      default: Accumulate(events, loss.count);
    }
  }
  std::vector<std::string> parts;
  if (events > 0) parts.push_back(Counted(events, "event") + " lost");
  if (names > 0) parts.push_back(Counted(names, "name") + " lost");
  if (processes > 0) parts.push_back(Counted(processes, "process", "processes") + " not recorded");
  if (cut) parts.emplace_back("part of the trace lost");
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string DescribeWholeness(const model::Catalog& catalog) {
  if (std::string losses = DescribeLosses(catalog); !losses.empty()) return losses;
  const auto is_damaged = [](const model::Run& run) { return run.damaged_bytes > 0; };
  if (std::ranges::any_of(catalog.runs, is_damaged)) return "part of the trace damaged";
  const auto is_gap = [](const model::Note& note) { return note.kind != event::NoteKind::kAdvice; };
  if (std::ranges::any_of(catalog.notes, is_gap)) return "with gaps (see the notes)";
  return std::ranges::all_of(catalog.runs, &model::Run::closed) ? "nothing lost"
                                                                : "nothing lost so far";
}

std::vector<std::string> GatherNotes(const model::Catalog& catalog) {
  std::vector<std::string> notes;
  std::set<std::string_view> seen;
  for (const model::Note& note : catalog.notes) {
    if (seen.insert(note.text).second) notes.push_back(note.text);
  }
  for (const model::Run& run : catalog.runs) {
    if (!IsWhole(run)) notes.push_back(WhyNotWhole(run));
  }
  return notes;
}

std::vector<std::string> Caveats(const model::Catalog& catalog) {
  std::vector<std::string> lines = GatherNotes(catalog);
  if (const std::string losses = DescribeLosses(catalog); !losses.empty()) {
    lines.push_back(losses + "; gpurec summary and the table losses say why");
  }
  return lines;
}

std::string WhyEmpty(const model::Catalog& catalog) {
  for (const model::Note& note : catalog.notes) {
    if (note.kind != event::NoteKind::kAdvice) return note.text;
  }
  for (const model::Run& run : catalog.runs) {
    if (!IsWhole(run)) return WhyNotWhole(run);
  }
  if (!catalog.losses.empty()) return "all of it was lost; see the losses";
  if (!catalog.processes.empty()) {
    return "the program started a GPU runtime or the SDK, and launched no kernel, copy or fill";
  }
  return "no process started CUDA or ROCm, or made an OpenCL queue; if one should have, check that "
         "it does so before the program ends and keeps its environment (sudo, env -i, ssh and "
         "containers drop it), and run: gpurec doctor";
}

}  // namespace gpurec::analysis
