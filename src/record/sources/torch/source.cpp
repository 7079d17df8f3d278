#include "record/sources/torch/source.h"

#include <atomic>

#include "record/recorder/process_recorder.h"
#include "record/sources/torch/allocator.h"
#include "record/sources/torch/engine.h"
#include "record/sources/torch/operators.h"
#include "record/sources/torch/symbols.h"

namespace gpurec::recorder {
namespace {

void FollowBindings(const LoadedObject& bindings) {
  FollowTorchEngine(bindings);
  if (ProcessRecorder::Get().settings().torch_ops) FollowTorchOperators(bindings);
}

}  // namespace

void NoteUnknownTorch(const std::string& consequence) {
  ProcessRecorder::Get().Note("this version of PyTorch is not known, so " + consequence +
                              "; upgrade gpurec");
}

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
  once(engine, "libtorch_python.so", FollowBindings);
  once(allocator, "libc10_cuda.so", FollowTorchAllocator);
  once(allocator, "libc10_hip.so", FollowTorchAllocator);
}

}  // namespace gpurec::recorder
