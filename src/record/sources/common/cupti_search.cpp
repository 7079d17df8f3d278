#include "record/sources/common/cupti_search.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <sstream>
#include <tuple>

#include "base/file.h"
#include "base/loader.h"
#include "base/process.h"

namespace gpurec::sources {
namespace {

using Paths = std::vector<std::string>;

const std::string* FindLoaded(const Paths& loaded, const std::string& name) {
  const auto found = std::ranges::find_if(
      loaded, [&](const std::string& path) { return BaseName(path).starts_with(name); });
  return found != loaded.end() ? &*found : nullptr;
}

// NVIDIA's wheels for CUDA 13 share one folder, those for 12 have one each, and toolkits keep CUPTI
// either with their other libraries or under extras.
void AddBeside(const std::string& directory, const std::string& name, Paths& paths) {
  for (const char* step : {"/", "/../../cuda_cupti/lib/", "/../extras/CUPTI/lib64/"}) {
    paths.push_back(std::string(directory).append(step).append(name));
  }
}

bool IsThere(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Paths CuptisInWheels(const Paths& wheels, int major) {
  const std::string number = std::to_string(major);
  Paths paths;
  for (const std::string& folder : wheels) {
    for (const std::string& part : {"cu" + number, std::string("cuda_cupti")}) {
      const std::string path = fmt::format("{}/nvidia/{}/lib/libcupti.so.{}", folder, part, major);
      if (IsThere(path)) paths.push_back(path);
    }
  }
  return paths;
}

// As Python does: a virtual environment's own, or else the user's before the installation's.
void AddSiteFolders(const std::string& interpreter, const std::string& series, Paths& folders) {
  const std::string prefix = DirectoryOf(interpreter) + "/..";
  const std::string tail = "/lib/python" + series;
  if (!IsThere(prefix + "/pyvenv.cfg") && EnvironmentValue("PYTHONNOUSERSITE").empty()) {
    folders.push_back(EnvironmentValue("HOME") + "/.local" + tail + "/site-packages");
  }
  folders.push_back(prefix + tail + "/site-packages");
  folders.push_back(prefix + "/local" + tail + "/dist-packages");
}

void AddForMajor(const Paths& loaded, int major, Paths& paths) {
  const std::string suffix = ".so." + std::to_string(major);
  const std::string name = "libcupti" + suffix;
  for (const char* neighbour : {"libcudart", "libnvrtc", "libcublas"}) {
    if (const std::string* path = FindLoaded(loaded, neighbour + suffix)) {
      AddBeside(DirectoryOf(*path), name, paths);
    }
  }
  paths.push_back(name);
  for (const std::string& root : {EnvironmentValue("CUDA_HOME"), EnvironmentValue("CUDA_PATH"),
                                  "/usr/local/cuda-" + std::to_string(major),
                                  std::string("/usr/local/cuda"), std::string("/opt/cuda")}) {
    if (root.empty()) continue;
    AddBeside(root + "/lib64", name, paths);
    AddBeside(root + "/lib", name, paths);
  }
}

}  // namespace

Paths CuptiCandidates(const Paths& loaded, const Paths& wheels, int driver_major) {
  if (const std::string chosen = EnvironmentValue("GPUREC_CUPTI"); !chosen.empty()) return {chosen};

  // Two copies in one process would fight over the driver.
  if (const std::string* own = FindLoaded(loaded, "libcupti")) return {*own};

  // A driver serves its own release and older ones. Of those, the program's comes first.
  std::vector<int> majors;
  for (int major = std::min(driver_major, kNewestCuda); major >= kOldestCuda; --major) {
    majors.push_back(major);
  }
  std::ranges::sort(majors, std::greater(), [&](int major) {
    return std::tuple(FindLoaded(loaded, "libcudart.so." + std::to_string(major)) != nullptr,
                      !CuptisInWheels(wheels, major).empty(), major);
  });
  Paths paths;
  for (const int major : majors) {
    // The first of a name to be loaded serves the whole process, and PyTorch may yet ask for it.
    for (std::string& path : CuptisInWheels(wheels, major)) paths.push_back(std::move(path));
    AddForMajor(loaded, major, paths);
  }
  return paths;
}

Paths PackageFolders(const Paths& loaded) {
  auto* version = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetVersion"));
  if (version == nullptr) return {};
  const std::string release = version();
  const std::string series = release.substr(0, release.find('.', release.find('.') + 1));

  Paths folders;
  std::istringstream chosen(EnvironmentValue("PYTHONPATH"));
  for (std::string folder; std::getline(chosen, folder, ':');) {
    if (!folder.empty()) folders.push_back(folder);
  }
  // /proc/self/exe would lead out of a virtual environment. A script's first line gives a whole
  // path, and a name that the shell looked up is known only to the kernel.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const std::string name = program_invocation_name;
  const bool is_path = name.find('/') != std::string::npos;
  AddSiteFolders(is_path || executed == nullptr ? name : executed, series, folders);

  return PackageFoldersOf(loaded, std::move(folders));
}

Paths PackageFoldersOf(const Paths& loaded, Paths folders) {
  for (const std::string& path : loaded) {
    constexpr std::string_view kEnding = "-packages/";
    const size_t end = path.rfind(kEnding);
    if (end == std::string::npos) continue;
    const std::string folder = path.substr(0, end + kEnding.size() - 1);
    if (std::ranges::find(folders, folder) == folders.end()) folders.push_back(folder);
  }
  return folders;
}

Paths LoadedLibraries() {
  Paths paths;
  ForEachLoaded(
      [](dl_phdr_info* library, size_t /*size*/, void* out) {
        if (library->dlpi_name != nullptr) {
          static_cast<Paths*>(out)->emplace_back(library->dlpi_name);
        }
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace gpurec::sources
