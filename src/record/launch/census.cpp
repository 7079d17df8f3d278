#include "record/launch/census.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/process.h"
#include "record/launch/installation.h"
#include "record/sources/list.h"

namespace gpurec::launch {
namespace {

constexpr Duration kLongestPeriod = std::chrono::seconds(1);
constexpr int kRestPerWork = 1000;

}  // namespace

Census::Census(const ring::Manifest& manifest, collector::RunLog& log)
    : manifest_(manifest), log_(log) {
  log_.Sighted(static_cast<uint32_t>(manifest.program_pid.load()), 0, {});
  for (const sources::Setup* setup : sources::Each<&sources::Entry::setup>())
    runtimes_.push_back({setup});
}

void Census::LookIfDue() {
  const Time start = manifest_.clock.Now();
  if (start < next_look_ || sightings_ >= kMaxSightings || manifest_.program_end_ns != 0) return;
  std::vector<std::pair<pid_t, pid_t>> unvisited{{manifest_.program_pid, 0}};
  while (!unvisited.empty()) {
    const auto [pid, parent] = unvisited.back();
    unvisited.pop_back();
    Visit(pid, parent);
    for (const pid_t child : ChildrenOf(pid)) unvisited.emplace_back(child, pid);
  }

  // Often at first, for programs that are over in a moment.
  period_ = std::min(2 * period_, kLongestPeriod);
  const Duration rest = (manifest_.clock.Now() - start) * kRestPerWork;
  next_look_ = start + (period_ < kLongestPeriod ? period_ : std::max(period_, rest));
}

void Census::Visit(pid_t pid, pid_t parent) {
  const std::string command = CommandOf(pid);
  if (command.empty() || sightings_ >= kMaxSightings) return;
  if (std::exchange(commands_[pid], command) != command) {
    log_.Sighted(static_cast<uint32_t>(pid), static_cast<uint32_t>(parent), command);
    ++sightings_;
  }
  if (manifest_.processes != 0) return;
  for (auto& [setup, path] : runtimes_) {
    if (path || setup->runtime == nullptr) continue;
    // Without its ending, since a package may bring a copy under a longer name.
    const std::string_view name = setup->runtime;
    path = MappedLibrary(pid, name.substr(0, name.find(".so")));
  }
}

void Census::ExplainIfEmpty() {
  if (manifest_.processes != 0) return;
  for (const auto& [setup, path] : runtimes_) {
    if (setup->explain == nullptr) continue;
    for (const std::string& note :
         setup->explain(InstalledLibrary(setup->library).has_value(), path))
      log_.Note(note);
  }
}

}  // namespace gpurec::launch
