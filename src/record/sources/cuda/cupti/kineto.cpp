#include "record/sources/cuda/cupti/kineto.h"

#include "record/sources/cuda/torch_profiler.h"

namespace gpurec::cuda {
namespace {

// Its other calls change nothing that we depend on.
void RedirectKineto(const recorder::LoadedObject& kineto, const Cupti& view) {
  const auto redirect = [&](const char* name, auto* function) {
    kineto.Redirect(name, reinterpret_cast<void*>(function));
  };
  redirect("cuptiFinalize", Sharing::FinalizeTheirs);
  redirect("cuptiEnableDomain", Sharing::EnableTheirDomain);
  redirect("cuptiEnableCallback", view.enable_callback);
  redirect("cuptiUnsubscribe", view.unsubscribe);
  redirect("cuptiSubscribe", view.subscribe);
  redirect("cuptiActivityGetNumDroppedRecords", view.dropped_records);
  redirect("cuptiActivityFlushAll", view.flush);
  redirect("cuptiActivityDisable", view.disable_activity);
  redirect("cuptiActivityEnable", view.enable_activity);
  redirect("cuptiActivitySetAttribute", view.set_attribute);
  redirect("cuptiActivityRegisterCallbacks", view.register_buffers);
  redirect("cuptiActivityRegisterTimestampCallback", view.register_clock);
}

// The function returns a reference or, in older releases, a shared_ptr, and its name does not say
// which. The second is written to an address that the caller gives, and the first ignores that.
void* KinetosSingleton(void* function) {
  struct Shared {
    Shared() = default;
    Shared(const Shared&) = delete;  // So it is returned as a shared_ptr is.
    Shared& operator=(const Shared&) = delete;
    void* object = nullptr;
    void* count = nullptr;
  };
  static constinit Shared shared;
  new (&shared) Shared(reinterpret_cast<Shared (*)()>(function)());
  return shared.object != nullptr ? shared.object : reinterpret_cast<void* (*)()>(function)();
}

}  // namespace

bool HasKineto() { return FindKineto().has_value(); }

bool ServeKineto(const Sharing& sharing) {
  static constinit std::atomic<bool> served = false;
  static constinit std::atomic<uint64_t> loads_without_it = 0;
  if (served) return true;
  const uint64_t loads = recorder::LoadedObject::CountChanges().loads;
  if (loads == loads_without_it) return true;

  const std::optional<recorder::LoadedObject> kineto = FindKineto();
  if (kineto &&
      kineto->Resolve("cuptiSubscribe") == reinterpret_cast<void*>(sharing.real().subscribe)) {
    if (!served.exchange(true)) RedirectKineto(*kineto, sharing.ViewFor(Sharing::kThem));
    return true;
  }
  loads_without_it = loads;
  return !kineto;
}

// Only Kineto knows its handle. It shows it when it switches its callbacks on again.
void MoveKinetosSubscription(Sharing& sharing) {
  const std::optional<recorder::LoadedObject> kineto = FindKineto();
  if (!kineto) return;
  void* singleton = kineto->Resolve("_ZN9libkineto16CuptiCallbackApi9singletonEv");
  auto* subscribe = reinterpret_cast<void (*)(void*)>(
      kineto->Resolve("_ZN9libkineto16CuptiCallbackApi15initCallbackApiEv"));
  auto* enable_again = reinterpret_cast<bool (*)(void*)>(
      kineto->Resolve("_ZN9libkineto16CuptiCallbackApi17reenableCallbacksEv"));
  if (singleton == nullptr || subscribe == nullptr || enable_again == nullptr) return;
  void* callbacks = KinetosSingleton(singleton);
  enable_again(callbacks);
  if (!sharing.EndTheirOwnSubscription()) return;
  subscribe(callbacks);
  enable_again(callbacks);
}

}  // namespace gpurec::cuda
