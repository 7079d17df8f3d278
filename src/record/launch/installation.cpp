#include "record/launch/installation.h"

#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "record/ring/directory.h"
#include "record/sources/list.h"

namespace gpurec::launch {

std::string InstallPrefix() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path().parent_path();
}

std::string LibraryFolder() { return JoinPath(InstallPrefix(), "lib/gpurec"); }

std::optional<std::string> InstalledLibrary(const char* library) {
  return sources::FindLibrary(LibraryFolder(), library);
}

void EnterRecordingEnvironment(const std::string& ring_directory) {
  setenv(ring::kRunVariable, ring_directory.c_str(), 1);
  for (const sources::Setup* setup : sources::Each<&sources::Entry::setup>()) {
    const std::optional<std::string> path = InstalledLibrary(setup->library);
    if (!path || setup->offer == nullptr) continue;
    for (const auto& [name, value] : setup->offer(*path, sources::Occasion::kRun)) {
      setenv(name.c_str(), value.c_str(), 1);
    }
  }
}

}  // namespace gpurec::launch
