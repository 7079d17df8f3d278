// Stands between rocprofiler-register and rocprofiler-sdk. Once a tool is named, the first aborts a
// program that lacks the second, as those with ROCm 6 from a wheel do. Only the process itself can
// tell which copy of ROCm it has, so rocprofiler-register is given this library to load instead.

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <string>

#include "base/file.h"
#include "base/loader.h"
#include "base/process.h"
#include "base/symbol.h"
#include "base/text.h"
#include "record/sources/rocprofiler/names.h"

namespace gpurec::rocprofiler {
namespace {

using SetTable = int(const char* runtime, uint64_t version, uint64_t instance, void** tables,
                     uint64_t count);

constexpr int kDeclined = 1;  // The runtime then goes on as if there were no tool.

std::string FolderOf(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? DirectoryOf(info.dli_fname) : "";
}

// Whether rocprofiler-sdk would have been started with no gpurec.
bool AnotherToolAsks() {
  const std::string forced = EnvironmentValue("ROCPROFILER_REGISTER_FORCE_LOAD");
  return (!forced.empty() && forced != "0") ||
         dlsym(RTLD_DEFAULT, "rocprofiler_configure") != nullptr ||
         std::ranges::any_of(Split(EnvironmentValue(kToolsVariable), ':'),
                             [](const std::string& tool) { return BaseName(tool) != kToolFile; });
}

// Wheels change its name, and load it privately.
void* ProgramsOwnSdk() {
  const char* path = nullptr;
  ForEachLoaded(
      [](dl_phdr_info* library, size_t /*size*/, void* found) {
        const std::string_view name = library->dlpi_name != nullptr ? library->dlpi_name : "";
        if (!name.substr(name.rfind('/') + 1).starts_with(kSdkFile)) return 0;
        *static_cast<const char**>(found) = library->dlpi_name;
        return 1;
      },
      static_cast<void*>(&path));
  return path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

void* OpenSdk(const std::string& of_register, bool for_another) {
  constexpr int kAsRegisterDoes = RTLD_LAZY | RTLD_GLOBAL;
  if (void* own = ProgramsOwnSdk()) {
    // Whatever brought it, as PyTorch does, may mean to ask for it later, when no tool is admitted
    // any more. With one tool in plain sight, rocprofiler-sdk searches every library for more.
    const std::string here = FolderOf(reinterpret_cast<const void*>(&OpenSdk));
    if (!for_another) dlopen(JoinPath(here, kToolFile).c_str(), kAsRegisterDoes);
    return own;
  }
  // A copy from anywhere else could be of another release than the program's runtimes.
  const std::string beside = JoinPath(of_register, kSdkFile);
  if (!for_another) return dlopen((beside + ".1").c_str(), kAsRegisterDoes);
  for (const std::string& name : {std::string(kSdkFile), beside, beside + ".1"}) {
    if (void* library = dlopen(name.c_str(), kAsRegisterDoes)) return library;
  }
  return nullptr;
}

SetTable* FindSdk(std::string_view runtime, const void* caller) {
  const bool for_another = AnotherToolAsks();
  // Other tables come as libraries are loaded, and to start then would shut out tools that are yet
  // to be loaded.
  if (!for_another && runtime != "hip" && runtime != "hsa" && runtime != "roctx") return nullptr;
  void* sdk = OpenSdk(FolderOf(caller), for_another);
  auto* set_table = FindFunction<SetTable>(sdk, "rocprofiler_set_api_table");
  dlerror();
  return set_table;
}

}  // namespace
}  // namespace gpurec::rocprofiler

// Called by rocprofiler-register with each runtime's table of functions, as that runtime starts.
extern "C" [[gnu::visibility("default")]] int rocprofiler_set_api_table(const char* runtime,
                                                                        uint64_t version,
                                                                        uint64_t instance,
                                                                        void** tables,
                                                                        uint64_t count) noexcept {
  using namespace gpurec::rocprofiler;
  static constinit std::atomic<SetTable*> found = nullptr;
  SetTable* set_table = found;
  try {
    if (set_table == nullptr) set_table = FindSdk(runtime, __builtin_return_address(0));
  } catch (const std::exception&) {
    return kDeclined;
  }
  if (set_table == nullptr) return kDeclined;
  found = set_table;
  return set_table(runtime, version, instance, tables, count);
}
