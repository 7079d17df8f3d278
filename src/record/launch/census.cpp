#include "record/launch/census.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/process.h"
#include "record/launch/installation.h"
#include "record/sources/hsa/setup.h"

namespace gpurec::launch {
namespace {

constexpr Duration kLongestPeriod = std::chrono::seconds(1);
constexpr int kRestPerWork = 1000;

}  // namespace

Census::Census(const ring::Manifest& manifest, collector::RunLog& log)
    : manifest_(manifest), log_(log) {
  log_.Sighted(static_cast<uint32_t>(manifest.program_pid.load()), 0, {});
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
  if (!loader_in_use_) loader_in_use_ = MappedLibrary(pid, "libOpenCL");
  rocr_in_use_ = rocr_in_use_ || MappedLibrary(pid, "libhsa-runtime64");
}

void Census::ExplainIfEmpty() {
  if (manifest_.processes != 0) return;
  const std::optional<std::string> loader = loader_in_use_ ? loader_in_use_ : DefaultOpenClLoader();
  if (loader && !LoaderHasLayers(*loader)) {
    log_.Note((loader_in_use_ ? "OpenCL was not recorded: the loader "
                              : "no process started CUDA, and OpenCL cannot be seen: the loader ") +
              *loader + " has no support for layers; " + LoaderRemedy());
  }
  if (rocr_in_use_ && BackendPath("hsa")) {
    log_.Note(std::string("the program loaded ROCm. Either it never started it, or ") +
              kIgnoredByRocr);
  }
  for (const std::string backend : {"cuda", "opencl", "hsa"}) {
    if (BackendPath(backend) || (backend == "hsa" && !rocr_in_use_)) continue;
    log_.Note("this gpurec was built without its " + backend +
              " backend; run make, which says what that needs");
  }
}

}  // namespace gpurec::launch
