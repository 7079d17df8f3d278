// Takes gpurec's hooks out of a running program's way, and puts them back. While they are out, a
// call to the driver passes one jump, as it does through the dynamic linker's table.

#include <dlfcn.h>

#include <vector>

#include "record/sources/cuda/hooks/hooks.h"

namespace {

using namespace gpurec::cuda::hooks;

std::vector<void*> DriversOwn() {
  const auto plain_dlsym =
      reinterpret_cast<decltype(&dlsym)>(dlsym(dlopen("libc.so.6", RTLD_LAZY), "dlsym"));
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  std::vector<void*> functions;
  for (uint32_t call = 0; call < kCalls; ++call) {
    functions.push_back(plain_dlsym(driver, kNames[call]));
  }
  return functions;
}

}  // namespace

extern "C" void bypass_hooks(bool bypassed) {  // NOLINT(readability-identifier-naming)
  static const std::vector<void*> functions = DriversOwn();
  static const Hooks& hooks = *static_cast<Hooks*>(dlsym(RTLD_DEFAULT, kSymbol));
  for (uint32_t call = 0; call < kCalls; ++call) {
    void* function = functions[call];
    hooks.divert(call, reinterpret_cast<Function>(function), bypassed ? function : nullptr);
  }
}
