#include <atomic>

#include "record/recorder/process_recorder.h"
#include "record/sources/torch/allocator.h"
#include "record/sources/torch/engine.h"
#include "record/sources/torch/entry.h"
#include "record/sources/torch/nodes.h"
#include "record/sources/torch/operators.h"
#include "record/sources/torch/symbols.h"

namespace gpurec::torch {
namespace {

void FollowBindings(const LoadedObject& bindings) {
  FollowEngine(bindings);
  FollowNodes(bindings);
  if (ProcessRecorder::Get().settings().torch_ops) FollowOperators(bindings);
}

// Follows each of PyTorch's libraries once it has been loaded. What cannot be followed gets a note.
class Hooks final : public sources::Source {
 public:
  void Poll() override {
    const uint64_t loads = LoadedObject::CountChanges().loads;
    if (loads_seen_.exchange(loads) == loads) return;
    Once(engine_, "libtorch_python.so", FollowBindings);
    Once(allocator_, "libc10_cuda.so", FollowAllocator);
    Once(allocator_, "libc10_hip.so", FollowAllocator);
  }

 private:
  static void Once(std::atomic<bool>& done, const char* library,
                   void (*hook)(const LoadedObject&)) {
    const std::optional<LoadedObject> object = done ? std::nullopt : LoadedObject::Named(library);
    if (object && !done.exchange(true)) hook(*object);
  }

  std::atomic<uint64_t> loads_seen_ = 0;
  std::atomic<bool> engine_ = false;
  std::atomic<bool> allocator_ = false;
};

}  // namespace

void NoteUnknown(const std::string& consequence) {
  ProcessRecorder::Get().Note("this version of PyTorch is not known, so " + consequence +
                              "; upgrade gpurec");
}

sources::Source& InProgram() {
  Origins::NameWorkers("pt_autograd");  // From PyTorch 2.4.
  return sources::Lasting<Hooks>();
}

}  // namespace gpurec::torch
