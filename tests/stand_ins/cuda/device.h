#pragma once

#include <cupti.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string_view>

// What the stand-in for the CUDA driver tells the stand-in for CUPTI. They copy what an H100 with
// CUDA 13.0 was seen to do; STAND_IN names ways to misbehave.
namespace stand_in {

constexpr uint64_t kNever = UINT64_MAX;

inline bool Mode(std::string_view name) {
  const char* modes = std::getenv("STAND_IN");
  return modes != nullptr && std::string_view(modes).find(name) != std::string_view::npos;
}

struct Work {
  CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  const char* name = nullptr;
  unsigned grid = 0;
  unsigned block = 0;
  size_t bytes = 0;
  CUpti_ActivityMemcpyKind direction{};
  uint32_t correlation = 0;
  uint32_t device = 0;
  uint32_t stream = 0;
  uint32_t graph = 0;
  uint32_t node = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  std::array<uint64_t, 6> arguments{};  // Of one of gpurec's own kernels.
};

// Set by CUPTI.
struct Hooks {
  void (*callback)(CUpti_CallbackDomain, CUpti_CallbackId, const void*) = nullptr;
  void (*submitted)(const Work&) = nullptr;
  void (*launching)(bool) = nullptr;  // Round the driver's own part of a launch.
  uint64_t (*clock)() = nullptr;
  bool times_kernels = false;
};

Hooks& TheHooks();
uint64_t Now();
uint32_t DeviceOf(CUcontext context);
uint32_t StreamNumber(CUstream stream);
uint64_t NodeId(CUgraphNode node);
uint32_t NextGraphId();

}  // namespace stand_in
