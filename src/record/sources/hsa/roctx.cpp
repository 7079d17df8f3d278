#include "record/sources/hsa/roctx.h"

#include <dlfcn.h>

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "record/recorder/guest.h"

namespace gpurec::hsa {
namespace {

// As roctracer_roctx.h has them, which is no part of the runtime's headers.
enum class Operation : uint32_t { kMark = 0, kPush = 1, kPop = 2, kStart = 3, kStop = 4 };
struct Arguments {
  const char* message;
  uint64_t range;
};
using Callback = int(uint32_t domain, Operation operation, void* arguments);

// Ownership: never destroyed. Threads: any. May throw std::bad_alloc.
class Listener {
 public:
  explicit Listener(recorder::Recorder& recorder) : recorder_(recorder) {}

  recorder::Recorder& recorder() const { return recorder_; }

  void On(Operation operation, const Arguments& given) {
    recorder::Annotations& annotations = recorder_.annotations();
    const auto nest = reinterpret_cast<uintptr_t>(this);
    const auto site = [&] {
      return annotations.Site(given.message != nullptr ? given.message : "", {});
    };
    switch (operation) {
      case Operation::kMark: annotations.Mark(site()); break;
      case Operation::kPush: annotations.Push(site(), nest); break;
      case Operation::kPop: annotations.Pop(nest); break;
      case Operation::kStart: Remember(given.range, annotations.Start(site())); break;
      case Operation::kStop: annotations.End(Recall(given.range)); break;
    }
  }

 private:
  void Remember(uint64_t theirs, uint64_t ours) {
    const std::scoped_lock lock(mutex_);
    ranges_[theirs] = ours;
  }

  uint64_t Recall(uint64_t theirs) {
    const std::scoped_lock lock(mutex_);
    const auto found = ranges_.extract(theirs);
    return found ? found.mapped() : 0;
  }

  recorder::Recorder& recorder_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, uint64_t> ranges_;
};

constinit std::atomic<Listener*> listener = nullptr;

int OnActivity(uint32_t /*domain*/, Operation operation, void* arguments) {
  const recorder::KeepErrno keep_errno;
  Listener& ours = *listener;
  recorder::Guarded(ours.recorder(),
                    [&] { ours.On(operation, *static_cast<const Arguments*>(arguments)); });
  return 0;
}

// PyTorch's wheels bring a copy that has no version in its name, and load it privately.
void* FindRegister() {
  constexpr const char* kName = "roctxRegisterTracerCallback";
  for (const char* name : {"libroctx64.so.4", "libroctx64.so"}) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) return dlsym(library, kName);
  }
  dlerror();
  return nullptr;
}

}  // namespace

void ListenToRoctx(recorder::Recorder& recorder) noexcept {
  if (listener != nullptr) return;
  auto* set_callback = reinterpret_cast<void (*)(Callback*)>(FindRegister());
  if (set_callback == nullptr) return;
  recorder::Guarded(recorder, [&] {
    static auto* const one = new Listener(recorder);  // NOLINT(bugprone-unhandled-exception-at-new)
    listener = one;
    set_callback(OnActivity);
  });
}

}  // namespace gpurec::hsa
