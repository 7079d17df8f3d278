#pragma once

#include <cupti.h>

#include <optional>
#include <span>

namespace gpurec::cuda {

enum class Role : uint8_t {
  kKernel,
  kCopy,
  kCopyBatch,
  kFill,
  kGraphLaunch,
  kWait,
  // These are watched, and recorded as calls only if they report a fault.
  kAddNode,
  kInstantiate,
  kUpdateExec,
  kToggleNode,
  kDestroyExec,
  kMemory,
  kSetLimit,
  kStartProfiler,
  kStopProfiler,
};

// What we need of a call's arguments.
struct Arguments {
  std::optional<CUstream> stream;  // Nothing for a call that takes none.
  std::optional<uint64_t> bytes;
  CUgraphExec exec = nullptr;
  CUgraphExec* new_exec = nullptr;
  CUgraph graph = nullptr;
};

struct ApiEntry {
  CUpti_CallbackId id;
  const char* name;  // Without the suffixes for version and default stream.
  Role role;
  bool per_thread_stream;  // The null stream is this thread's own.
  Arguments (*read)(const void* parameters);
};

// The driver calls that we follow. The runtime API and every library end in these.
std::span<const ApiEntry> ApiTable();

}  // namespace gpurec::cuda
