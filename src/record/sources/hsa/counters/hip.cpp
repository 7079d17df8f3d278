#include "record/sources/hsa/counters/hip.h"

#include <dlfcn.h>

#include "base/file.h"
#include "record/sources/hsa/libraries.h"

namespace gpurec::hsa {
namespace {

// Its version varies, and wheels bring copies with a hash in their names.
std::optional<std::string> PathOfHip() {
  for (Library& library : ListLibraries()) {
    if (BaseName(library.path).starts_with("libamdhip64")) return std::move(library.path);
  }
  return std::nullopt;
}

}  // namespace

bool Hip::IsLoaded() { return PathOfHip().has_value(); }

std::optional<Hip> Hip::Find() {
  const std::optional<std::string> path = PathOfHip();
  void* library = path ? dlopen(path->c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return std::nullopt;
  const auto bind = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    return function != nullptr;
  };
  Hip hip;
  const bool whole = bind(hip.find_device_, "hipDeviceGetByPCIBusId") &&
                     bind(hip.set_device_, "hipSetDevice") &&
                     bind(hip.find_symbol_, "hipGetSymbolAddress");
  return whole ? std::optional(hip) : std::nullopt;
}

// HIP numbers its devices by its own list of those that are visible.
bool Hip::Load(const void* shadow, const std::string& pci_address) const {
  int device = 0;
  void* address = nullptr;
  return find_device_(&device, pci_address.c_str()) == 0 && set_device_(device) == 0 &&
         find_symbol_(&address, shadow) == 0;
}

}  // namespace gpurec::hsa
