#include "backends/cuda/cupti_search.h"

#include <link.h>

#include <algorithm>

#include "base/file.h"
#include "base/process.h"

namespace gpurec::cuda {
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

Paths CuptiCandidates(const Paths& loaded, int driver_major) {
  if (const std::string chosen = EnvironmentValue("GPUREC_CUPTI"); !chosen.empty()) return {chosen};

  // Two copies in one process would fight over the driver.
  if (const std::string* own = FindLoaded(loaded, "libcupti")) return {*own};

  // A driver serves its own release and older ones. Of those, the program's comes first.
  std::vector<int> majors;
  for (int major = std::min(driver_major, kNewestMajor); major >= kOldestMajor; --major) {
    const bool in_use = FindLoaded(loaded, "libcudart.so." + std::to_string(major)) != nullptr;
    majors.insert(in_use ? majors.begin() : majors.end(), major);
  }
  Paths paths;
  for (const int major : majors) AddForMajor(loaded, major, paths);
  return paths;
}

Paths LoadedLibraries() {
  Paths paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* out) {
        if (library->dlpi_name != nullptr) {
          static_cast<Paths*>(out)->emplace_back(library->dlpi_name);
        }
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace gpurec::cuda
