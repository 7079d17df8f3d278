#pragma once

#include <amd_hsa_signal.h>
#include <hsa_api_trace.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "workloads/hsa_later.h"

// A stand-in for libhsa-runtime64, built on its real headers. It loads tools as ROCr does, and
// aborts where they break a rule of ROCr's. STAND_IN_HSA lists its modes:
//
//   5.5 5.7 6.0  the tables of that release, where the default is 6.3's
//   7.1 7.2      the version of that release's interface
//   named        the name that AMD gives a build of 7.2
//   later        the tables of 2026, packets in batches, and a free event for all scratch
//   future       tables of a major version that does not exist yet
//   skew         a system clock that drifts, and device times that are 50 us early
//   blank        "tock" gets no times
//   retry        each allocation of scratch is made twice
//   stray        scratch events that fit nothing
//   claimed      rocprofiler-register has found another profiler
//   unseen       executables are frozen out of the sight of tools
//   starved      no signal is to be had for a tool
//   fixed        the priority of a queue cannot be changed
namespace stand_in {

constexpr hsa_agent_t kCpu{0x100};
constexpr hsa_agent_t kGpu{0x200};
constexpr hsa_agent_t kSecondGpu{0x300};
constexpr hsa_agent_t kNpu{0x400};
constexpr size_t kPoolBytes = size_t{64} << 30;

bool Mode(std::string_view word);
void Require(bool rule_holds, const char* rule);

template <class Value>
hsa_status_t Answer(void* out, const Value& value) {
  std::memcpy(out, static_cast<const void*>(&value), sizeof(Value));  // NOLINT(bugprone-sizeof-*)
  return HSA_STATUS_SUCCESS;
}

template <class Object>
Object& At(uint64_t address) {
  return *reinterpret_cast<Object*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline uint64_t HandleOf(const void* object) { return reinterpret_cast<uintptr_t>(object); }

// Null before 6.1.
const ToolsApiTable* Tools();

uint64_t SystemTicks();

// As a GPU ends a piece of work: writes its times, unless they are 0, and takes one off.
void Complete(hsa_signal_t signal, uint64_t start, uint64_t end);
void MarkAsCopy(hsa_signal_t signal);
void AwaitZero(hsa_signal_t signal);

// Has the one thread that calls handlers run `task`, after those before it.
void Post(std::function<void()> task);
void AwaitPosted();
void StartHandlers();
void StopHandlers();

hsa_status_t FreezeUnseen(hsa_executable_t executable, const char* options);
std::string KernelAt(uint64_t kernel_object);

// Null unless these bytes are all in one loaded code object.
void* InCodeObject(const void* address, size_t bytes);

workload::HsaCreateQueues CreateQueues;
workload::HsaAcquireQueue AcquireQueue;
workload::HsaCopyBatch CopyBatch;

// Each part puts its functions in the tables.
void FillSignals(CoreApiTable& core, AmdExtTable& amd);
void FillQueues(CoreApiTable& core, AmdExtTable& amd);
void FillMemory(CoreApiTable& core, AmdExtTable& amd);
void FillLoader(CoreApiTable& core);

}  // namespace stand_in
