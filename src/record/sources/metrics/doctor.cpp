#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include "record/sources/metrics/entry.h"
#include "record/sources/metrics/sampler.h"

namespace gpurec::metrics {
namespace {

using sources::Verdict;

Verdict TrySamplers(const sources::Trial& /*trial*/) {
  if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
    return {Verdict::Status::kAbsent, "--metrics needs an NVIDIA GPU"};
  }
  ClearCudaEnvironment();
  const auto [sampler, cause] =
      OpenBest({.user = getpid(), .period = std::chrono::milliseconds(1)});
  if (cause.empty()) return {Verdict::Status::kOk, "--metrics can sample the first GPU's counters"};
  return {Verdict::Status::kProblem,
          fmt::format("--metrics has {} for the first GPU, since {}",
                      sampler ? "only NVML's ten samples a second" : "nothing", cause)};
}

}  // namespace

constinit const sources::Setup in_doctor{.topic = "metrics", .check = TrySamplers};

}  // namespace gpurec::metrics
