#include "analysis/timeline/calls.h"

#include <algorithm>

#include "base/text.h"

namespace gpurec::analysis {
namespace {

// These order work on the GPU or ask about it, and return at once.
bool NeverWaits(std::string_view call) {
  return HasAny(call, {"eventrecord", "streamwait", "streamwrite", "query"});
}

}  // namespace

bool HasAny(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return ContainsInAnyCase(name, word); });
}

bool IsOfCudaOrHip(std::string_view call) {
  return call.starts_with("cu") || call.starts_with("hip");
}

bool NamesALoader(const model::Name* zone) {
  return zone != nullptr && (ContainsInAnyCase(zone->text, "dataloader") ||
                             ContainsInAnyCase(zone->text, "data_load"));
}

std::optional<Charge> ChargeForCall(std::string_view name) {
  // These only describe work, as cuGraphAddMemcpyNode does.
  if (IsOfCudaOrHip(name) && HasAny(name, {"node"})) return Charge::kInDriver;
  // Freezing an executable frees nothing.
  if (HasAny(name, {"hsa_executable_", "hsa_code_object_", "hsa_queue_create"}))
    return Charge::kInDriver;
  if (HasAny(name, {"synchronize", "clfinish", "clwaitforevents", "signal_wait"})) {
    return Charge::kSync;
  }
  if (HasAny(name,
             {"memcpy", "hsa_memory_copy", "clenqueueread", "clenqueuewrite", "clenqueuemap"})) {
    return Charge::kCopyCall;
  }
  if (HasAny(name, {"alloc", "free", "hostregister", "hostunregister", "memcreate", "memmap",
                    "memunmap", "memrelease", "memsetaccess", "addressreserve", "trim",
                    "arraycreate", "array3dcreate", "arraydestroy", "clcreatebuffer"})) {
    return Charge::kAllocating;
  }
  if (IsOfCudaOrHip(name) && !HasAny(name, {"launch", "memset"}) && !NeverWaits(name)) {
    return Charge::kInDriver;
  }
  return std::nullopt;
}

bool DrivesTheGpu(std::string_view call) {
  const std::optional<Charge> charge = ChargeForCall(call);
  return charge != Charge::kAllocating && charge != Charge::kInDriver && !NeverWaits(call);
}

CallRole RoleOfCall(std::string_view name) {
  const std::optional<Charge> charge = ChargeForCall(name);
  if (charge == Charge::kCopyCall) return CallRole::kCopy;
  // Freeing device memory first waits for all the work that may use it.
  const bool frees = HasAny(name, {"free"}) && !HasAny(name, {"async", "freeze"});
  if (charge == Charge::kSync || frees) return CallRole::kWait;
  if (charge) return CallRole::kNone;
  if (HasAny(name, {"graphlaunch", "enqueuecommandbuffer"})) return CallRole::kReplay;
  if (HasAny(name, {"launch", "memset", "clenqueue"})) return CallRole::kLaunch;
  if (HasAny(name, {"eventrecord"})) return CallRole::kRecordEvent;
  return HasAny(name, {"streamwaitevent"}) ? CallRole::kAwaitEvent : CallRole::kNone;
}

}  // namespace gpurec::analysis
