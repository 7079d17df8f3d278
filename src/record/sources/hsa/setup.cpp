#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "base/process.h"
#include "base/symbol.h"
#include "record/sources/hsa/entry.h"
#include "record/sources/interface/preload.h"

namespace gpurec::hsa {
namespace {

using namespace sources;
using Status = Verdict::Status;

constexpr const char* kRocrLibrary = "libhsa-runtime64.so.1";

constexpr const char* kIgnoredByRocr =
    "ROCm ignored HSA_TOOLS_LIB, as it does when another profiler has registered with it; run "
    "without that profiler, or set HSA_TOOLS_DISABLE_REGISTER=1 to keep it out";

// ROCr parts them at spaces and quotes, and takes what follows a backslash as it is.
std::vector<std::string> SplitTools(const std::string& list) {
  std::vector<std::string> tools(1);
  bool quoted = false;
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == '"' || (list[at] == ' ' && !quoted)) {
      quoted = quoted != (list[at] == '"');
      tools.emplace_back();
      continue;
    }
    if (list[at] == '\\') ++at;
    if (at < list.size()) tools.back() += list[at];
  }
  std::erase(tools, "");
  return tools;
}

// Not in quotes: ROCr reads a space after those as an empty name, and opens the program itself.
std::string Escape(const std::string& tool) {
  std::string escaped;
  for (const char letter : tool) {
    if (letter == ' ' || letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

// After the user's tools, and beside a profiler that has registered.
Variables Offer(const std::string& path, Occasion occasion) {
  constexpr const char* kTools = "HSA_TOOLS_LIB";
  constexpr const char* kBesideProfiler = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";
  std::string tools;
  for (const std::string& tool : SplitTools(EnvironmentValue(kTools))) {
    if (!IsABackend(tool)) tools += Escape(tool) + ' ';
  }
  Variables variables{{kTools, tools + Escape(path)}};
  if (std::getenv(kBesideProfiler) == nullptr) variables.emplace_back(kBesideProfiler, "1");
  // A machine with no AMD GPU is spared the preload.
  if (occasion != Occasion::kSession && access("/dev/kfd", F_OK) == 0) {
    Accept(Preload(path, "hsa_preload"), variables);
  }
  return variables;
}

Notes Explain(bool built, const std::optional<std::string>& in_use) {
  if (!in_use) return {};
  if (!built) return {UnbuiltNote("hsa")};
  return {
      fmt::format("the program loaded ROCm. Either it never started it, or {}", kIgnoredByRocr)};
}

// Where ROCm keeps its runtime, which need not be on the loader's path.
std::string InstalledRocr() {
  const std::string root = EnvironmentValue("ROCM_PATH");
  return (root.empty() ? "/opt/rocm" : root) + "/lib/" + kRocrLibrary;
}

Verdict Check(const Trial& trial) {
  void* runtime = dlopen(kRocrLibrary, RTLD_LAZY);
  if (runtime == nullptr) runtime = dlopen(InstalledRocr().c_str(), RTLD_LAZY);
  auto* init = FindFunction<int()>(runtime, "hsa_init");
  if (init == nullptr) {
    return {Status::kAbsent, fmt::format("no ROCm ({}); install it to use AMD GPUs", kRocrLibrary)};
  }
  if (const int code = init(); code != 0) {
    return {Status::kAbsent,
            fmt::format("ROCm finds no GPU (HSA status {:#x}); check rocminfo, and that you may "
                        "open /dev/kfd",
                        code)};
  }
  if (!trial.built) return Unbuilt("HSA");
  if (const auto note = trial.first_note()) return {Status::kProblem, *note};
  if (!MappedLibrary(getpid(), "libgpurec_hsa")) return {Status::kProblem, kIgnoredByRocr};
  return {
      Status::kOk,
      fmt::format("through {}; scratch needs ROCm 6.1; this backend has not yet run on any AMD GPU",
                  MappedLibrary(getpid(), "libhsa-runtime64").value_or("ROCr"))};
}

}  // namespace

constinit const sources::Setup setup{.library = "hsa",
                                     .runtime = kRocrLibrary,
                                     .title = "ROCm",
                                     .offer = Offer,
                                     .explain = Explain,
                                     .topic = "rocm",
                                     .check = Check};

}  // namespace gpurec::hsa
