#include "record/sources/cuda/torch_profiler.h"

#include <cupti.h>
#include <dlfcn.h>

#include <atomic>
#include <utility>

namespace gpurec::cuda {
namespace {

constexpr const char* kKinetosLibrary = "libtorch_cpu.so";

constinit std::atomic<bool> profiling = false;

// Takes the place of cuptiActivityEnable or cuptiActivityDisable.
template <bool kOn>
struct KinetosSwitch {
  static CUptiResult Flip(CUpti_ActivityKind kind) {
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) profiling = kOn;
    return real.load()(kind);
  }

  static void Install(const recorder::LoadedObject& kineto, const char* name) {
    real = reinterpret_cast<decltype(&Flip)>(kineto.Target(name));
    if (real != nullptr) kineto.Redirect(name, reinterpret_cast<void*>(Flip));
  }

  static inline constinit std::atomic<CUptiResult (*)(CUpti_ActivityKind)> real = nullptr;
};

}  // namespace

std::optional<recorder::LoadedObject> FindKineto() {
  // A library is listed before it is relocated. Opening it waits for that, and keeps it loaded.
  if (!recorder::LoadedObject::Named(kKinetosLibrary) ||
      dlopen(kKinetosLibrary, RTLD_LAZY | RTLD_NOLOAD) == nullptr) {
    return std::nullopt;
  }
  const auto library = recorder::LoadedObject::Named(kKinetosLibrary);
  return library && library->Resolve("cuptiSubscribe") != nullptr ? library : std::nullopt;
}

void WatchTorchProfiler() {
  static constinit bool watched = false;
  static constinit uint64_t loads_seen = 0;
  const uint64_t loads = watched ? loads_seen : recorder::LoadedObject::CountChanges().loads;
  if (std::exchange(loads_seen, loads) == loads) return;
  const std::optional<recorder::LoadedObject> kineto = FindKineto();
  if (!kineto) return;
  watched = true;
  KinetosSwitch<false>::Install(*kineto, "cuptiActivityDisable");
  KinetosSwitch<true>::Install(*kineto, "cuptiActivityEnable");
}

bool IsTorchProfiling() { return profiling.load(std::memory_order_relaxed); }

}  // namespace gpurec::cuda
