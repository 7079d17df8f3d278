#include "record/launch/installation.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "record/ring/directory.h"
#include "record/sources/hsa/setup.h"

namespace gpurec::launch {

bool IsABackend(std::string_view path) { return BaseName(path).starts_with("libgpurec_"); }

std::string InstallPrefix() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path().parent_path();
}

std::optional<std::string> BackendPath(const std::string& name) {
  std::string path = JoinPath(InstallPrefix(), "lib/gpurec/libgpurec_" + name + ".so");
  if (access(path.c_str(), R_OK) != 0) return std::nullopt;
  return path;
}

std::optional<std::string> CompetingTool(const char* variable) {
  std::string path = EnvironmentValue(variable);
  if (path.empty() || IsABackend(path)) return std::nullopt;
  return path;
}

void EnterRecordingEnvironment(const std::string& ring_directory) {
  setenv(ring::kRunVariable, ring_directory.c_str(), 1);
  for (const char* variable : {kCudaVariable, kNvtxVariable}) {
    if (const auto cuda = BackendPath("cuda"); cuda && !CompetingTool(variable))
      setenv(variable, cuda->c_str(), 1);
  }
  // The first layer is the nearest to the driver, so the user's see what the program does.
  if (auto layers = BackendPath("opencl")) {
    for (const std::string& layer : Split(EnvironmentValue(kOpenClVariable), ':')) {
      if (!IsABackend(layer)) *layers += ":" + layer;
    }
    setenv(kOpenClVariable, layers->c_str(), 1);
  }
  if (const auto hsa = BackendPath("hsa")) AddHsaTool(*hsa);
}

std::optional<std::string> DefaultOpenClLoader() {
  void* library = dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_LOCAL);
  const link_map* map = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    return std::nullopt;
  }
  return map->l_name;
}

// A loader has no call that tells. One that supports layers has the variable's name in it.
bool LoaderHasLayers(const std::string& path) {
  return ReadSmallFile(path, 16 * kMiB).value_or("").find(kOpenClVariable) != std::string::npos;
}

std::string LoaderRemedy() {
  for (const char* directory :
       {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib"}) {
    const std::string path = std::string(directory) + "/libOpenCL.so.1";
    if (LoaderHasLayers(path)) return "use the system's, with LD_PRELOAD=" + path;
  }
  return "install ocl-icd 2.3 or later (ocl-icd-libopencl1)";
}

}  // namespace gpurec::launch
