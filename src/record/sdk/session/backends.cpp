#include "record/sdk/session/backends.h"

#include <dlfcn.h>
#include <unistd.h>

#include "base/file.h"
#include "record/recorder/guest.h"
#include "record/recorder/share.h"
#include "record/sdk/boundary.h"

namespace gpurec::sdk {
namespace {

// Null if the backend was not built, or is not loaded and `flags` has RTLD_NOLOAD.
void* CudaBackend(int flags) {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&AttachBackends), &self) == 0) return nullptr;
  const std::string path = JoinPath(DirectoryOf(self.dli_fname), "gpurec/libgpurec_cuda.so");
  if (access(path.c_str(), F_OK) != 0) return nullptr;
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | flags);
  if (library != nullptr || (flags & RTLD_NOLOAD) != 0) return library;
  throw Failure(GPUREC_ERROR_DEVICE, std::string(dlerror()) + "; install gpurec again");
}

template <class Function>
Function* EntryOf(void* library, const char* name) {
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

#define GPUREC_BACKEND_ENTRY(name, flags) EntryOf<decltype(name)>(CudaBackend(flags), #name)

}  // namespace

void AttachBackends() {
  ProcessRecorder::Get().AdmitBackends(false);
  auto* attach = GPUREC_BACKEND_ENTRY(gpurec_backend_attach, 0);
  if (const char* cause = attach != nullptr ? attach() : nullptr) {
    throw Failure(GPUREC_ERROR_DEVICE, std::string("CUDA cannot be recorded: ") + cause);
  }
}

void SettleBackends(Duration patience) noexcept {
  recorder::Guarded(ProcessRecorder::Get(), [&] {
    if (auto* settle = GPUREC_BACKEND_ENTRY(gpurec_backend_settle, RTLD_NOLOAD)) {
      settle(patience.count());
    }
  });
}

void DetachBackends() noexcept {
  recorder::Guarded(ProcessRecorder::Get(), [] {
    if (auto* detach = GPUREC_BACKEND_ENTRY(gpurec_backend_detach, RTLD_NOLOAD)) detach();
  });
}

}  // namespace gpurec::sdk

bool gpurec_backends_share() noexcept {
  using namespace gpurec::sdk;
  ProcessRecorder& recorder = ProcessRecorder::Get();
  // A run shares by itself. Otherwise the first thread that connects sets the clock.
  if (recorder.launched() || ProcessRecorder::Thread() == nullptr) return false;
  try {
    auto* share = GPUREC_BACKEND_ENTRY(gpurec_backend_share, 0);
    return share != nullptr && share(&recorder.clock());
  } catch (const std::exception&) {
    return false;  // A session meets the same failure, and can report it.
  }
}
