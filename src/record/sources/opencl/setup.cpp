#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/process.h"
#include "base/quantity.h"
#include "base/symbol.h"
#include "base/text.h"
#include "record/sources/opencl/entry.h"

namespace gpurec::opencl {
namespace {

using namespace sources;
using Status = Verdict::Status;

constexpr const char* kLoader = "libOpenCL.so.1";
constexpr const char* kVariable = "OPENCL_LAYERS";

// The one that a program gets by default, if there is one.
std::optional<std::string> DefaultLoader() {
  void* library = dlopen(kLoader, RTLD_LAZY | RTLD_LOCAL);
  const link_map* map = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    return std::nullopt;
  }
  return map->l_name;
}

// A loader has no call that tells. One that supports layers has the variable's name in it.
bool LoaderHasLayers(const std::string& path) {
  return ReadSmallFile(path, 16 * kMiB).value_or("").find(kVariable) != std::string::npos;
}

std::string LoaderRemedy() {
  for (const char* directory :
       {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib"}) {
    const std::string path = JoinPath(directory, kLoader);
    if (LoaderHasLayers(path)) return "use the system's, with LD_PRELOAD=" + path;
  }
  return "install ocl-icd 2.3 or later (ocl-icd-libopencl1)";
}

// The first layer is the nearest to the driver, so the user's see what the program does.
Variables Offer(const std::string& path, Occasion /*occasion*/) {
  std::string layers = path;
  for (const std::string& layer : Split(EnvironmentValue(kVariable), ':')) {
    if (!IsABackend(layer)) layers += ":" + layer;
  }
  return {{kVariable, layers}};
}

// A loader reads its layers when it loads the drivers, each of which has this function of its own.
bool HasLoadedADriver(const std::string& loader) {
  constexpr const char* kFunction = "clGetExtensionFunctionAddress";
  const auto find_in = [](const std::string& path) -> const void* {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return nullptr;
    const void* found = dlsym(library, kFunction);
    dlclose(library);
    return found;
  };
  std::vector<std::string> paths;
  const auto note = [](dl_phdr_info* object, size_t /*size*/, void* list) noexcept {
    try {
      static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
      return 0;
    } catch (const std::bad_alloc&) {
      return 1;
    }
  };
  dl_iterate_phdr(note, &paths);
  const void* loaders = find_in(loader);
  return std::ranges::any_of(paths, [&](const std::string& path) {
    const void* found = find_in(path);
    return found != nullptr && found != loaders;
  });
}

Notes Explain(bool built, const std::optional<std::string>& in_use) {
  Notes notes;
  const std::optional<std::string> loader = in_use ? in_use : DefaultLoader();
  if (loader && !LoaderHasLayers(*loader)) {
    notes.push_back((in_use ? "OpenCL was not recorded: the loader "
                            : "no process started CUDA, and OpenCL cannot be seen: the loader ") +
                    *loader + " has no support for layers; " + LoaderRemedy());
  }
  if (!built) notes.push_back(UnbuiltNote("opencl"));
  return notes;
}

Notes Missed(const std::string& in_use, const std::string& path) {
  if (!HasLoadedADriver(in_use)) return {};
  if (!LoaderHasLayers(in_use)) return Explain(/*built=*/true, in_use);
  return {fmt::format(
      "OpenCL was not recorded, as it did not start during a session; start the first session "
      "before the first call to OpenCL, or run the program with {}={}",
      kVariable, path)};
}

Verdict Check(const Trial& trial) {
  const std::optional<std::string> loader = DefaultLoader();
  if (!loader) return {Status::kAbsent, "no loader; install ocl-icd-libopencl1 to use OpenCL"};
  auto* list_platforms = FindFunction<int(unsigned, void*, unsigned*)>(
      dlopen(loader->c_str(), RTLD_LAZY), "clGetPlatformIDs");
  unsigned platforms = 0;
  if (list_platforms == nullptr || list_platforms(0, nullptr, &platforms) != 0 || platforms == 0) {
    return {Status::kAbsent, "no platform; install a driver, or pocl-opencl-icd for the CPU"};
  }
  if (!trial.built) return Unbuilt("OpenCL");
  if (!MappedLibrary(getpid(), "libgpurec_opencl")) {
    return {Status::kProblem,
            fmt::format("the loader {} has no support for layers; {}", *loader, LoaderRemedy())};
  }
  return {Status::kOk, fmt::format("{}, through {}", Counted(platforms, "platform"), *loader)};
}

}  // namespace

constinit const sources::Setup setup{.library = "opencl",
                                     .runtime = kLoader,
                                     .title = "OpenCL",
                                     .offer = Offer,
                                     .explain = Explain,
                                     .missed = Missed,
                                     .topic = "opencl",
                                     .check = Check};

}  // namespace gpurec::opencl
