// Keeps the backend within ROCr's reach in a program that overwrites HSA_TOOLS_LIB. ROCr also takes
// any loaded library that states a priority for a tool. This one is preloaded into every process of
// a run, so it needs only libc, and opens the backend when ROCr starts.

#include <dlfcn.h>

#include <array>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

void* backend = nullptr;

void* OpenBackend() {
  Dl_info self{};
  if (dladdr(static_cast<void*>(&backend), &self) == 0) return nullptr;
  const char* name = std::strrchr(self.dli_fname, '/');
  if (name == nullptr) return nullptr;
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%.*s/libgpurec_hsa.so",
                static_cast<int>(name - self.dli_fname), self.dli_fname);
  return dlopen(path.data(), RTLD_LAZY);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Right after the tools that the variable names.
// NOLINTNEXTLINE(readability-identifier-naming)
extern const uint32_t HSA_AMD_TOOL_PRIORITY = 0;

bool OnLoad(void* root, uint64_t version, uint64_t failed_count, const char* const* failed) {
  if (backend == nullptr) backend = OpenBackend();
  void* load = backend != nullptr ? dlsym(backend, "OnLoad") : nullptr;
  return load != nullptr &&
         reinterpret_cast<decltype(&OnLoad)>(load)(root, version, failed_count, failed);
}

void OnUnload() {
  void* unload = backend != nullptr ? dlsym(backend, "OnUnload") : nullptr;
  if (unload != nullptr) reinterpret_cast<void (*)()>(unload)();
}
}
#pragma GCC visibility pop
