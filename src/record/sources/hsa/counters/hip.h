#pragma once

#include <optional>
#include <string>

namespace gpurec::hsa {

// The copy of HIP that the program has loaded.
// Threads: only one of our own. HIP calls the runtime with its locks held, so our hooks may be
// under them, and it keeps a current device and a last error for each thread.
class Hip {
 public:
  // Both may throw std::bad_alloc.
  static bool IsLoaded();
  static std::optional<Hip> Find();

  // Has it load the code object of a registered variable on one GPU. False if it will not.
  bool Load(const void* shadow, const std::string& pci_address) const;

 private:
  Hip() = default;

  // Each gives 0 for success.
  int (*find_device_)(int* device, const char* pci_address) = nullptr;
  int (*set_device_)(int device) = nullptr;
  int (*find_symbol_)(void** address, const void* shadow) = nullptr;
};

}  // namespace gpurec::hsa
