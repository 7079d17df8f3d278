#include "read/files/capture/join/owners.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/number.h"
#include "base/text.h"

namespace gpurec::imports {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";

std::string_view LabelOf(std::string_view pid) {
  return pid.substr(0, pid.find_last_not_of(kDecimalDigits) + 1);
}

// "[TP01-PP00] " and "rank1_" give 1.
std::optional<uint32_t> RankIn(std::string_view label) {
  const size_t start = label.find_first_of(kDecimalDigits);
  if (start == std::string_view::npos ||
      !(label.starts_with('[') || ContainsInAnyCase(label, "rank"))) {
    return std::nullopt;
  }
  label.remove_prefix(start);
  return ParseNumber<uint32_t>(label.substr(0, label.find_first_not_of(kDecimalDigits)));
}

}  // namespace

Owners::Owners(Capture& capture) : capture_(capture), by_track_(capture.processes().size() + 1) {
  ReadLabels();
  FindParts();
}

void Owners::ReadLabels() {
  struct Group {
    Capture::Process* owner = nullptr;
    size_t callers = 0;
  };
  const std::span<Capture::Process> processes = capture_.processes();
  std::map<std::string_view, Group> groups;
  for (Capture::Process& process : processes) {
    if (process.pid_text.empty() || process.thread == ThreadId::kUnknown) continue;
    const std::string_view label = LabelOf(process.pid_text);
    if (process.calls == 0 && !RankIn(label)) continue;
    Group& group = groups[label];
    if (process.calls > 0) ++group.callers;
    if (process.calls > 0 || group.owner == nullptr) group.owner = &process;
  }
  if (groups.size() < 2) return;

  std::set<std::optional<uint32_t>> ranks;
  for (const auto& [label, group] : groups) ranks.insert(RankIn(label));
  capture_.rank.reset();  // It is only that of the first file.
  for (size_t index = 0; index < processes.size(); ++index) {
    Capture::Process& process = processes[index];
    const auto group = groups.find(LabelOf(process.pid_text));
    if (group == groups.end() || group->second.callers > 1) continue;
    by_track_[index + 1] = group->second.owner->thread;
    const std::string_view number = std::string_view(process.pid_text).substr(group->first.size());
    process.pid = ParseNumber<uint32_t>(number).value_or(0);
    if (process.rank || ranks.size() < groups.size()) continue;
    process.rank = RankIn(group->first);
    process.world_size = capture_.world_size;
  }
}

// A file has parts if the calls of each process lie together, with work among them.
void Owners::FindParts() {
  for (const Capture::Process& process : capture_.processes()) {
    if (process.calls > 0) parts_.push_back(&process);
  }
  std::ranges::sort(parts_, {}, &Capture::Process::first_call);
  const auto overlap = [](const Capture::Process* one, const Capture::Process* next) {
    return next->first_call <= one->last_call;
  };
  const auto has_no_work = [](const Capture::Process* process) {
    return process->last_call - process->first_call < process->calls;
  };
  if (std::ranges::adjacent_find(parts_, overlap) != parts_.end() ||
      std::ranges::any_of(parts_, has_no_work)) {
    parts_.clear();
  }
}

ThreadId Owners::ByPlace(const Record& op, std::span<const Record> calls) const {
  if (op.track == 0) return ThreadId::kUnknown;
  if (parts_.empty()) {
    const Capture::Process& track = capture_[ProcessId{op.track - 1}];
    return track.calls > 0 ? track.thread : ThreadId::kUnknown;
  }
  const auto after = std::ranges::upper_bound(parts_, op.tie, {}, &Capture::Process::first_call);
  if (after == parts_.begin()) return parts_.front()->thread;
  const Capture::Process* before = *std::prev(after);
  if (after == parts_.end() || op.tie < before->last_call) return before->thread;
  // It lies between two parts, so its own call is near the end of one or the start of the other.
  const auto distance = [&](const Record& call) {
    return std::max(call.tie, op.tie) - std::min(call.tie, op.tie);
  };
  return calls.empty() ? ThreadId::kUnknown : std::ranges::min(calls, {}, distance).thread;
}

}  // namespace gpurec::imports
