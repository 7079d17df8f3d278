#include "record/launch/installation.h"

#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "record/sources/interface/preload.h"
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

sources::Variables RecordingEnvironment(const ring::RingDirectory& directory) {
  const ring::Settings& settings = directory.manifest().settings;
  sources::Variables variables{{ring::kRunVariable, directory.path()}};
  if (settings.pool_level) variables.emplace_back(ring::kMemoryVariable, "pools");
  const auto occasion =
      settings.budget_ppm != 0 ? sources::Occasion::kRunOnABudget : sources::Occasion::kRun;
  for (const sources::Setup* setup : sources::Each<&sources::Entry::setup>()) {
    const std::optional<std::string> path = InstalledLibrary(setup->library);
    if (!path || setup->offer == nullptr) continue;
    sources::Accept(setup->offer(*path, occasion), variables);
  }
  return variables;
}

void EnterRecordingEnvironment(const ring::RingDirectory& directory) {
  for (const auto& [name, value] : RecordingEnvironment(directory))
    setenv(name.c_str(), value.c_str(), 1);
}

}  // namespace gpurec::launch
