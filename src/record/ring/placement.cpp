#include "record/ring/placement.h"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace gpurec::ring {
namespace {

// Growing a file past this limit would raise SIGXFSZ.
int64_t FileSizeLimit() {
  rlimit limit{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  return static_cast<int64_t>(std::min<rlim_t>(limit.rlim_cur, kMaxRingBytes));
}

struct Neighbours {
  int64_t runs = 0;
  int64_t promised = 0;
};

// A launcher may start a run for each rank, and they must not take a quarter each.
Neighbours NeighboursOf(const RingDirectory& directory) {
  Neighbours neighbours;
  for (const std::string& path : RingDirectory::FindAll(DirectoryOf(directory.path()))) {
    if (BaseName(path) == BaseName(directory.path())) continue;
    try {
      neighbours.promised += RingDirectory::Open(path).manifest().budget.promised;
      ++neighbours.runs;
    } catch (const Error&) {
      continue;  // It has just ended, or not yet begun.
    }
  }
  return neighbours;
}

}  // namespace

Placement::Placement(const RingDirectory& directory, Where where)
    : where_(where),
      budget_(where == Where::kDirectory ? directory.manifest().budget
                                         : directory.manifest().overflow_budget) {
  const int64_t wanted = directory.manifest().ring_bytes;
  const int64_t file_limit = FileSizeLimit();
  constexpr auto kBlock = static_cast<int64_t>(kBlockBytes);
  bytes_ = std::min({wanted, file_limit, budget_.limit}) / kBlock * kBlock;
  const int64_t promised = budget_.promised += bytes_;

  const bool here = where == Where::kDirectory;
  const Neighbours neighbours = here ? NeighboursOf(directory) : Neighbours();
  // The program may have taken more than its part since the run began.
  const bool fits = promised + neighbours.promised <= budget_.limit &&
                    2 * bytes() <= FreeSpace(here ? directory.path() : directory.OverflowPath());
  ceiling_ = fits ? budget_.limit : budget_.limit / (neighbours.runs + 1);
  if (bytes_ < wanted / 2 || bytes() < kMinRingBytes) {
    hindrance_ = file_limit < budget_.limit ? EFBIG : ENOSPC;
  } else if (!fits) {
    hindrance_ = ENOSPC;
  }
}

Placement::~Placement() {
  if (!kept_) budget_.promised -= bytes_;
}

}  // namespace gpurec::ring
