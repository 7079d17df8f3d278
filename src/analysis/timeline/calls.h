#pragma once

#include <optional>
#include <string_view>

#include "analysis/timeline/buckets.h"

// What the name of a call, or of a zone, says of the time that the host spends in it.
namespace gpurec::analysis {

// `words` are in lower case, and match in any.
bool HasAny(std::string_view name, std::initializer_list<std::string_view> words);

// HIP follows CUDA in its calls, and in the numbers of their errors.
bool IsOfCudaOrHip(std::string_view call);

// How a call of this name can hold up a device: kSync, kCopyCall, kAllocating or kInDriver.
std::optional<Charge> ChargeForCall(std::string_view name);

// Whether it gives the GPU work or waits for it, as against setting things up or tearing them down.
bool DrivesTheGpu(std::string_view call);

// Its part in the order between the host and a device.
enum class CallRole : uint8_t {
  kNone,
  kLaunch,  // Of a kernel or a fill.
  kReplay,  // Of a graph.
  kCopy,
  kWait,  // It returns only when earlier work has ended.
  kRecordEvent,
  kAwaitEvent,  // It makes a stream wait, and not the host.
};

CallRole RoleOfCall(std::string_view name);

constexpr bool GivesWork(CallRole role) {
  return role >= CallRole::kLaunch && role <= CallRole::kCopy;
}

bool NamesALoader(const model::Name* zone);

}  // namespace gpurec::analysis
