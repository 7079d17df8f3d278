#pragma once

#include <cupti.h>

#include <chrono>
#include <optional>
#include <span>

#include "trace/event/values.h"

namespace gpurec::cuda {

enum class Role : uint8_t {
  kKernel,
  kCopy,
  kCopyBatch,
  kFill,
  kGraphLaunch,
  // These can block the host, or tie streams together, and are always recorded.
  kWait,
  kRecordEvent,
  kMemory,
  kInstantiate,
  kUpdateExec,
  kDestroyExec,
  kSetLimit,
  kOtherBlocking,
  // These are watched, and recorded only if they were slow or report a fault.
  kAddNode,
  kUpdateChild,
  kUpdateNode,
  kToggleNode,
  kUseManaged,
  kStartProfiler,
  kStopProfiler,
  kBeginCapture,
  kEndCapture,
  kWatched,
  kUnlisted,
  // These only read what the driver holds, and come several times for each launch.
  kIgnored,
};

constexpr bool IsAlwaysRecorded(Role role) { return role <= Role::kOtherBlocking; }

// A watched call that takes this long has blocked the host, as when it loads code on first use.
constexpr auto kShortestBlock = std::chrono::microseconds(100);

event::Outcome OutcomeOfError(CUresult status);

// What we need of a call's arguments.
struct Arguments {
  std::optional<CUstream> stream;  // Nothing for a call that takes none.
  std::optional<uint64_t> bytes;
  std::optional<std::pair<CUdeviceptr, CUdeviceptr>> ends;  // Of a plain copy: to, and from.
  CUgraphExec exec = nullptr;
  CUgraphExec* new_exec = nullptr;
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUevent event = nullptr;
};

struct ApiEntry {
  CUpti_CallbackId id;
  const char* name;  // Without the suffixes for version and default stream.
  Role role;
  bool per_thread_stream;  // The null stream is this thread's own.
  Arguments (*read)(const void* parameters);
};

constexpr bool WaitsForAStream(const ApiEntry& entry) {
  return entry.id == CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize ||
         entry.id == CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize_ptsz;
}

// Above the number of any driver call, with room for many later releases.
constexpr CUpti_CallbackId kCallIdLimit = 2048;

// The driver calls that we know. The runtime API and every library end in the driver's calls. Any
// that is not here, such as one of a later release, is kUnlisted. Those of api_list.inc come first,
// in its order.
std::span<const ApiEntry> ApiTable();

}  // namespace gpurec::cuda
