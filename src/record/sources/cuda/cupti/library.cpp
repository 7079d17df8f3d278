#include "record/sources/cuda/cupti/library.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "record/sources/common/cupti_search.h"

namespace gpurec::cuda {
namespace {

using sources::kNewestCuda;
using sources::kOldestCuda;

// CUPTI counted its versions up to CUDA 12, and has taken CUDA's own number since.
int MajorOf(uint32_t api_version) {
  constexpr uint32_t kFirstOfCuda12 = 18;
  if (api_version >= 10'000) return static_cast<int>(api_version / 10'000);
  return api_version >= kFirstOfCuda12 ? 12 : 11;
}

Cupti Open(const std::string& path, int driver_major) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) throw Error(dlerror());
  Cupti cupti{.library = library, .path = path};
  uint32_t version = 0;
  cupti.get_version(&version);
  const int major = MajorOf(version);
  if (major < kOldestCuda || major > kNewestCuda) {
    throw Error(fmt::format("it is for CUDA {}, and this gpurec reads {} to {}", major, kOldestCuda,
                            kNewestCuda));
  }
  if (major > driver_major) {
    throw Error(fmt::format("it is for CUDA {}, and the driver is for {}", major, driver_major));
  }
  return cupti;
}

std::string RemedyFor(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
    case CUPTI_ERROR_MAX_LIMIT_REACHED:
      return "another profiler (such as Nsight) is using CUPTI, so run one at a time";
    case CUPTI_ERROR_HARDWARE_BUSY:
      return "another tool holds the GPU's counters, such as DCGM or Nsight, so stop that one";
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return "ask the administrator to allow GPU profiling for this user";
    default: return "set GPUREC_CUPTI to a libcupti.so that matches the driver";
  }
}

}  // namespace

Cupti Cupti::Load(int driver_version) {
  const int driver_major = driver_version / 1000;
  if (driver_major < kOldestCuda) {
    throw Error(fmt::format("the driver is for CUDA {}; upgrade it to {} or later", driver_major,
                            kOldestCuda));
  }
  const std::vector<std::string> loaded = sources::LoadedLibraries();
  const std::vector<std::string> candidates =
      sources::CuptiCandidates(loaded, sources::PackageFolders(loaded), driver_major);
  std::string cause;
  for (const std::string& path : candidates) {
    try {
      return Open(path, driver_major);
    } catch (const Error& error) {
      const bool exists = access(path.c_str(), F_OK) == 0;
      if (cause.empty() && (exists || candidates.size() == 1)) {
        cause = fmt::format("{} cannot be used: {}", path, error.what());
      }
    }
  }
  const int major = std::min(driver_major, kNewestCuda);
  throw Error(
      fmt::format("{}; install the CUDA {} toolkit or the {} wheel, and set GPUREC_CUPTI to "
                  "its libcupti.so.{}",
                  cause.empty() ? "CUPTI was not found" : cause, major,
                  major == 12 ? "nvidia-cuda-cupti-cu12" : "nvidia-cuda-cupti", major));
}

bool Cupti::HasBuffersPerThread() const {
  uint32_t version = 0;
  get_version(&version);
  return MajorOf(version) >= 13;
}

bool Cupti::LeaksAfterGraphs() const {
  uint32_t version = 0;
  get_version(&version);
  return version >= 13'00'00 && version < 13'04'00;
}

void Cupti::Check(CUptiResult result, const char* action) const {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  get_result_string(result, &name);
  throw Error(fmt::format("{} could not {} ({}); {}", path, action, name, RemedyFor(result)));
}

}  // namespace gpurec::cuda
