#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/quantity.h"
#include "base/symbol.h"
#include "record/ring/settings.h"
#include "record/sources/cuda/entry.h"
#include "record/sources/interface/preload.h"

namespace gpurec::cuda {
namespace {

using namespace sources;
using Status = Verdict::Status;

constexpr const char* kCudaVariable = "CUDA_INJECTION64_PATH";
constexpr const char* kNvtxVariable = "NVTX_INJECTION64_PATH";

// Another tool's library that `variable` names, and that will be loaded in place of ours.
std::optional<std::string> CompetingTool(const char* variable) {
  std::string path = EnvironmentValue(variable);
  if (path.empty() || IsABackend(path)) return std::nullopt;
  return path;
}

// A session attaches to CUDA by itself.
Variables Offer(const std::string& path, Occasion occasion) {
  Variables variables;
  if (occasion != Occasion::kSession && !CompetingTool(kCudaVariable)) {
    variables.emplace_back(kCudaVariable, path);
    // The hooks then lie between the user's own preloads and the driver.
    if (occasion == Occasion::kRunOnABudget) Accept(Preload(path, "cuda_hooks"), variables);
  }
  if (!CompetingTool(kNvtxVariable)) variables.emplace_back(kNvtxVariable, path);
  return variables;
}

Notes Obstacles() {
  Notes notes;
  if (const auto tool = CompetingTool(kCudaVariable)) {
    notes.push_back(
        fmt::format("CUDA is not recorded, because {} names another tool, {}; unset it, or run one "
                    "profiler at a time",
                    kCudaVariable, *tool));
  }
  if (const auto tool = CompetingTool(kNvtxVariable)) {
    notes.push_back(
        fmt::format("NVTX ranges are not recorded, because {} names another tool, {}; unset it",
                    kNvtxVariable, *tool));
  }
  return notes;
}

Notes Explain(bool built, const std::optional<std::string>& /*in_use*/) {
  return built ? Notes() : Notes{UnbuiltNote("cuda")};
}

bool HasStarted() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  auto* count_devices = FindFunction<int(int*)>(driver, "cuDeviceGetCount");
  int devices = 0;
  return count_devices != nullptr && count_devices(&devices) == 0;
}

Notes SessionCaveats(const ring::Settings& settings) {
  Notes notes;
  if (settings.budget_ppm != 0 && MappedLibrary(getpid(), "libcuda.so")) {
    notes.push_back(
        fmt::format("{}hooks cannot be loaded into a program that is running; start it with gpurec "
                    "run --overhead",
                    kSampledByCupti));
  }
  if (settings.counters == ring::Counters::kCompiler && HasStarted()) {
    notes.emplace_back(
        "kernels that CUDA loaded before the block are not counted; launch them for the first time "
        "inside it, or start the program with gpurec run --counters");
  }
  return notes;
}

Verdict Check(const Trial& trial) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  auto* init = FindFunction<int(unsigned)>(driver, "cuInit");
  auto* count_devices = FindFunction<int(int*)>(driver, "cuDeviceGetCount");
  if (init == nullptr || count_devices == nullptr) {
    return {Status::kAbsent, "no NVIDIA driver (libcuda.so.1); install one to use CUDA"};
  }
  int devices = 0;
  if (const int code = init(0); code != 0 || count_devices(&devices) != 0) {
    return {Status::kAbsent,
            fmt::format("the driver finds no GPU (CUDA error {}); check nvidia-smi and "
                        "CUDA_VISIBLE_DEVICES",
                        code)};
  }
  if (!trial.built) return Unbuilt("CUDA");
  if (const auto tool = CompetingTool(kCudaVariable)) {
    return {Status::kProblem,
            fmt::format("{} names another tool, {}; unset it", kCudaVariable, *tool)};
  }
  if (const auto note = trial.first_note()) return {Status::kProblem, *note};
  const auto cupti = MappedLibrary(getpid(), "libcupti");
  if (!cupti)
    return {Status::kProblem,
            "gpurec's CUDA backend did not start; the check named rings may say why"};
  return {Status::kOk, fmt::format("{}, through {} or the CUPTI that a program brings",
                                   Counted(static_cast<uint64_t>(devices), "GPU"), *cupti)};
}

}  // namespace

constinit const sources::Setup setup{.library = "cuda",
                                     .attaches = true,
                                     .offer = Offer,
                                     .obstacles = Obstacles,
                                     .explain = Explain,
                                     .session_caveats = SessionCaveats,
                                     .topic = "cuda",
                                     .check = Check};

}  // namespace gpurec::cuda
