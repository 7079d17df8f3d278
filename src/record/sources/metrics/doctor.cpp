#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/error.h"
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
  const Target target{.user = getpid(), .period = std::chrono::milliseconds(1)};
  std::string cause;
  try {
    OpenCounters(target);
    return {Verdict::Status::kOk, "--metrics can sample the first GPU's counters"};
  } catch (const Error& error) {
    cause = error.what();
  }
  try {
    OpenGpm(target);
    return {Verdict::Status::kProblem,
            "--metrics has only NVML's ten samples a second for the first GPU, since " + cause};
  } catch (const Error&) {
    return {Verdict::Status::kProblem, "--metrics has nothing for the first GPU, since " + cause};
  }
}

}  // namespace

constinit const sources::Setup in_doctor{.topic = "metrics", .check = TrySamplers};

}  // namespace gpurec::metrics
