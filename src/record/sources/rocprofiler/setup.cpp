#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "base/file.h"
#include "base/process.h"
#include "base/symbol.h"
#include "base/text.h"
#include "record/sources/rocprofiler/entry.h"
#include "record/sources/rocprofiler/names.h"

namespace gpurec::rocprofiler {
namespace {

using namespace sources;
using Status = Verdict::Status;

constexpr const char* kRouteVariable = "GPUREC_ROCM";
constexpr const char* kSdkVariable = "ROCPROFILER_REGISTER_LIBRARY";

bool IsHsaChosen() { return EnvironmentValue(kRouteVariable) == "hsa"; }

// Under an outer gpurec run the variables name that one's libraries, which must go in any case.
Variables Offer(const std::string& path, Occasion /*occasion*/) {
  const std::string given = EnvironmentValue(kToolsVariable);
  std::string tools;
  for (const std::string& tool : Split(given, ':')) {
    if (!IsABackend(tool)) tools += tool + ':';
  }
  const std::string sdk = EnvironmentValue(kSdkVariable);
  // A path with a colon would be taken for two, and one that cannot be loaded aborts the program.
  if (IsHsaChosen() || path.find(':') != std::string::npos) {
    return IsABackend(sdk) ? Variables{{kToolsVariable, tools}, {kSdkVariable, ""}} : Variables();
  }
  // rocprofiler-sdk drops what follows the last colon.
  Variables variables{{kToolsVariable, tools + path + (tools.empty() ? "" : ":")}};
  if (sdk.empty() || IsABackend(sdk)) {
    variables.emplace_back(kSdkVariable,
                           JoinPath(DirectoryOf(path), "libgpurec_rocprofiler_gate.so"));
    // Or it would warn that the variable is not its own path.
    variables.emplace_back("ROCPROFILER_SET_ROCPROFILER_REGISTER_LIBRARY", "0");
  }
  return variables;
}

Notes Obstacles() {
  const std::string route = EnvironmentValue(kRouteVariable);
  if (route.empty() || route == "auto" || IsHsaChosen()) return {};
  return {fmt::format("{} is '{}', and was taken to be auto; set it to auto or hsa", kRouteVariable,
                      route)};
}

bool StartsRocr() {
  const std::string root = EnvironmentValue("ROCM_PATH");
  for (const std::string& folder : {std::string(), (root.empty() ? "/opt/rocm" : root) + "/lib/"}) {
    if (void* rocr = dlopen((folder + "libhsa-runtime64.so.1").c_str(), RTLD_LAZY)) {
      auto* init = FindFunction<int()>(rocr, "hsa_init");
      return init != nullptr && init() == 0;
    }
  }
  return false;
}

Verdict Check(const Trial& trial) {
  if (!StartsRocr()) return {Status::kAbsent, "no AMD GPU; see the line for rocm"};
  if (IsHsaChosen()) {
    return {Status::kAbsent, fmt::format("not used, since {} is hsa; unset that to get HIP's calls",
                                         kRouteVariable)};
  }
  if (!trial.built) return Unbuilt("rocprofiler-sdk");
  const std::optional<std::string> sdk = MappedLibrary(getpid(), kSdkFile);
  if (!sdk) {
    return {Status::kAbsent,
            "this ROCm has no rocprofiler-sdk 1, so the HSA backend records it, without HIP's "
            "calls; to get those, install rocprofiler-sdk with ROCm 7 or later"};
  }
  if (const auto note = trial.first_note()) return {Status::kProblem, *note};
  const std::optional<std::string> tool = MappedLibrary(getpid(), kToolFile);
  auto* records =
      FindFunction<bool()>(tool ? dlopen(tool->c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr,
                           "gpurec_rocprofiler_records");
  if (records == nullptr || !records()) {
    return {Status::kProblem,
            fmt::format("{} did not take gpurec as a tool, so the HSA backend records ROCm; run "
                        "without any other profiler",
                        *sdk)};
  }
  return {Status::kOk,
          fmt::format("records ROCm through {}, in place of the HSA backend; it has not yet run on "
                      "any AMD GPU, and {}=hsa switches it off",
                      *sdk, kRouteVariable)};
}

}  // namespace

// It names no runtime, since the HSA source explains why ROCm was not recorded.
constinit const sources::Setup setup{.library = "rocprofiler",
                                     .title = "ROCm",
                                     .offer = Offer,
                                     .obstacles = Obstacles,
                                     .topic = "rocprof",
                                     .check = Check};

}  // namespace gpurec::rocprofiler
