// PyTorch has no C interface for any of this, so its C++ functions are declared here by their
// layout alone. A mangled name pins a function's arguments: if they change, it is not found.

#include "recorder/torch.h"

#include <array>
#include <atomic>

#include "recorder/allocations.h"
#include "recorder/guest.h"
#include "recorder/loaded.h"
#include "recorder/process_recorder.h"
#include "recorder/torch_operators.h"

namespace gpurec::recorder {
namespace {

struct TorchDevice {
  static constexpr int8_t kCuda = 1;  // In builds for ROCm too.

  int8_t type;
  int8_t index;
};

// A std::vector on its way through, which is safe to move as bytes.
using Tensors = std::array<void*, 3>;

using Execute = Tensors(void* engine, const void* roots, const void* inputs, bool keep_graph,
                        bool create_graph, bool accumulate, const void* outputs);
using ReportUsage = void(void* address, int64_t change, size_t allocated, size_t reserved,
                         TorchDevice device);
using ReportFailure = void(int64_t bytes, size_t allocated, size_t reserved, TorchDevice device);

constexpr const char* kExecute =
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_"
    "EEbbbS7_";
constexpr const char* kReportUsage = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr const char* kReportFailure = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

constinit Execute* execute = nullptr;
constinit ReportUsage* report_usage = nullptr;
constinit ReportFailure* report_failure = nullptr;
constinit Allocations* tensors = nullptr;

[[gnu::noinline]] void SetWaiting(bool waiting) noexcept {
  ThreadRecorder* thread = ProcessRecorder::Thread();
  if (thread == nullptr) return;
  Guarded(ProcessRecorder::Get(), [&] {
    waiting ? thread->origins().BeginWait(thread->zones()) : thread->origins().EndWait();
  });
}

// PyTorch's exceptions pass through here. It must have nothing to clean up, since that would run
// our unwinder on the state of the program's.
Tensors OnExecute(void* engine, const void* roots, const void* inputs, bool keep_graph,
                  bool create_graph, bool accumulate, const void* outputs) {
  SetWaiting(true);
  const Tensors result =
      execute(engine, roots, inputs, keep_graph, create_graph, accumulate, outputs);
  SetWaiting(false);
  return result;
}

// Two threads that race here would hold the lock of one device's allocator.
event::PoolId PoolOf(TorchDevice device) {
  static constinit std::array<std::atomic<event::PoolId>, 256> pools{};
  std::atomic<event::PoolId>& pool = pools[static_cast<uint8_t>(device.index)];
  if (pool == event::PoolId::kNone) {
    ProcessRecorder& recorder = ProcessRecorder::Get();
    pool = recorder.AddPool({.name = recorder.Intern("PyTorch tensors"),
                             .device = recorder.FindGpu(static_cast<uint8_t>(device.index)),
                             .level = event::Level::kPool,
                             .memory = event::Memory::kDevice});
  }
  return pool;
}

[[gnu::noinline]] void RecordUsage(uintptr_t address, int64_t change, TorchDevice device) noexcept {
  Guarded(ProcessRecorder::Get(), [&] {
    if (change > 0) tensors->Add(PoolOf(device), address, static_cast<uint64_t>(change));
    if (change < 0) tensors->Release(address);
  });
}

void OnUsage(void* address, int64_t change, size_t allocated, size_t reserved, TorchDevice device) {
  if (device.type == TorchDevice::kCuda)
    RecordUsage(reinterpret_cast<uintptr_t>(address), change, device);
  report_usage(address, change, allocated, reserved, device);
}

void OnFailure(int64_t bytes, size_t allocated, size_t reserved, TorchDevice device) {
  ProcessRecorder::Get().FailToAllocate(PoolOf(device), static_cast<uint64_t>(bytes));
  report_failure(bytes, allocated, reserved, device);
}

template <class Function>
void Hook(const LoadedObject& caller, const char* symbol, Function*& original, Function* ours,
          const std::string& otherwise) {
  original = reinterpret_cast<Function*>(caller.Resolve(symbol));
  if (original != nullptr && caller.Redirect(symbol, reinterpret_cast<void*>(ours))) return;
  ProcessRecorder::Get().Note("this version of PyTorch is not known, so " + otherwise +
                              "; upgrade gpurec");
}

void HookEngine(const LoadedObject& bindings) {
  Hook(bindings, kExecute, execute, OnExecute, "the kernels of a backward pass have no stack");
  if (ProcessRecorder::Get().settings().torch_ops) FollowTorchOperators(bindings);
}

void HookAllocator(const LoadedObject& allocator) {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  Hook(allocator, kReportFailure, report_failure, OnFailure,
       "its out-of-memory errors are not recorded");
  if (!recorder.settings().pool_level) return;
  tensors = new Allocations(recorder);
  Hook(allocator, kReportUsage, report_usage, OnUsage, "its tensors are not recorded");
}

}  // namespace

void HookTorch() {
  static constinit std::atomic<uint64_t> loads_seen = 0;
  const uint64_t loads = LoadedObject::CountChanges().loads;
  if (loads_seen.exchange(loads) == loads) return;

  const auto once = [](std::atomic<bool>& done, const char* library, auto hook) {
    const std::optional<LoadedObject> object = done ? std::nullopt : LoadedObject::Named(library);
    if (object && !done.exchange(true)) hook(*object);
  };
  static constinit std::atomic<bool> engine = false;
  static constinit std::atomic<bool> allocator = false;
  once(engine, "libtorch_python.so", HookEngine);
  once(allocator, "libc10_cuda.so", HookAllocator);
  once(allocator, "libc10_hip.so", HookAllocator);
}

}  // namespace gpurec::recorder
