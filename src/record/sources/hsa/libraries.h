#pragma once

#include <new>
#include <string>
#include <vector>

#include "base/loader.h"

namespace gpurec::hsa {

struct Library {
  std::string path;
  uintptr_t base;
};

// The program and all that it has loaded. Throws std::bad_alloc.
inline std::vector<Library> ListLibraries() {
  const auto keep = [](dl_phdr_info* info, size_t /*size*/, void* all) noexcept {
    try {
      const bool named = info->dlpi_name != nullptr && *info->dlpi_name != '\0';
      static_cast<std::vector<Library>*>(all)->push_back(
          {named ? info->dlpi_name : "/proc/self/exe", info->dlpi_addr});
      return 0;
    } catch (const std::exception&) {
      return 1;
    }
  };
  std::vector<Library> libraries;
  if (ForEachLoaded(keep, &libraries) != 0) throw std::bad_alloc();
  return libraries;
}

}  // namespace gpurec::hsa
