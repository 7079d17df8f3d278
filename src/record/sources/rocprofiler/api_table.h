#pragma once

#include <optional>
#include <string_view>

#include "record/sources/rocprofiler/sdk.h"
#include "trace/event/values.h"

namespace gpurec::rocprofiler {

enum class Role : uint8_t {
  kKernel,
  kCopy,
  kFill,
  kGraphLaunch,
  // These can block the host, or tie streams together, and are always recorded.
  kAllocate,
  kAllocateManaged,
  kAllocatePinned,
  kAllocateInOrder,
  kFree,
  kCreateHandle,
  kRetainHandle,
  kReleaseHandle,
  kMap,
  kUnmap,
  kTrimPool,
  kDestroyPool,
  kReset,
  kWait,
  kDestroyExec,
  kOtherBlocking,
  // These are watched, and recorded only if they were slow or report a fault.
  kHostFunction,
  kSetDevice,
  kDestroyStream,
  kBeginCapture,
  kEndCapture,
  kWatched,
  // These only read what HIP holds, and come several times for each launch.
  kIgnored,
};

constexpr bool IsLaunch(Role role) { return role <= Role::kGraphLaunch; }
constexpr bool IsAlwaysRecorded(Role role) { return role <= Role::kOtherBlocking; }

// What we need of a call's arguments.
struct Arguments {
  struct End {
    const void* address = nullptr;
    event::Memory memory{};  // As far as the call itself says.
  };

  std::optional<hipStream_t> stream;  // Nothing for a call that takes none.
  std::optional<uint64_t> bytes;
  End to;
  End from;
  const void* stub = nullptr;  // A kernel is given by this or the next.
  hipFunction_t function = nullptr;
  hipGraphExec_t exec = nullptr;
  hipEvent_t event = nullptr;
  hipMemPool_t pool = nullptr;
  const void* address = nullptr;  // That is freed, mapped or unmapped.
  const void* handle = nullptr;
  const void* result = nullptr;   // Where the new address or handle goes.
  const size_t* pitch = nullptr;  // Where the length of each of `rows` goes.
  uint64_t rows = 0;
  const hipMemLocation* location = nullptr;
  std::optional<hipGraphNodeType> node;
};

struct ApiEntry {
  std::string_view name;
  Role role = Role::kWatched;
  Arguments (*read)(const rocprofiler_hip_api_args_t& all) = nullptr;  // Null if none are needed.
};

// What is to be done about a call of HIP's, of any release. The entry's name lacks the suffix for
// the per-thread default stream, and is a part of `name`.
ApiEntry DescribeCall(std::string_view name);

event::Outcome OutcomeOf(hipError_t status);

}  // namespace gpurec::rocprofiler
