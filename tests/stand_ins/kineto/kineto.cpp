// A stand-in for Kineto in libtorch_cpu.so. It makes the calls to CUPTI that PyTorch 2.11 to 2.16
// make, in their order, and programs/kineto.py drives it.

#include <cupti.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

namespace {

constexpr std::array kKinds{CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
                            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_RUNTIME};

using Buffer = std::vector<uint8_t>;

struct Kernel {
  const char* name;
  uint64_t start;
  uint64_t end;
};

struct State {
  std::mutex mutex;
  std::list<Buffer> out;
  std::list<Buffer> ready;
  std::vector<Kernel> kernels;
  std::atomic<int> launches_seen = 0;
};

State& TheState() {
  static State& state = *new State();
  return state;
}

// Like a cycle counter, it has neither the rate nor the origin of any other clock.
uint64_t Cycles() {
  constexpr uint64_t kOrigin = uint64_t{1} << 58;
  return kOrigin +
         (3 * static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count()));
}

void Lend(uint8_t** memory, size_t* size, size_t* max_records) {
  constexpr size_t kBytes = 1 << 16;
  const std::scoped_lock lock(TheState().mutex);
  *memory = TheState().out.emplace_back(kBytes, uint8_t{0xff}).data();
  *size = kBytes;
  *max_records = 0;
}

void TakeBack(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* memory, size_t /*size*/,
              size_t filled) {
  State& state = TheState();
  const std::scoped_lock lock(state.mutex);
  const auto found = std::ranges::find(state.out, memory, [](Buffer& each) { return each.data(); });
  if (found == state.out.end()) return;
  found->resize(filled);
  state.ready.splice(state.ready.end(), state.out, found);
}

bool HasBuffersOut() {
  const std::scoped_lock lock(TheState().mutex);
  return !TheState().out.empty();
}

void OnCallback(void* /*argument*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                const void* data) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  constexpr uint64_t kMark = 77;
  if (call.callbackSite == CUPTI_API_ENTER) *call.correlationData = kMark;
  if (call.callbackSite == CUPTI_API_EXIT && *call.correlationData == kMark) {
    ++TheState().launches_seen;
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): Kineto exports these.
namespace libkineto {

struct CuptiCallbackApi {
  static std::shared_ptr<CuptiCallbackApi> singleton();
  void initCallbackApi();
  bool reenableCallbacks();

  CUpti_SubscriberHandle subscriber = nullptr;
  bool subscribed = false;
  CUpti_CallbackId watched = CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
};

std::shared_ptr<CuptiCallbackApi> CuptiCallbackApi::singleton() {
  static const auto instance = std::make_shared<CuptiCallbackApi>();
  return instance;
}

void CuptiCallbackApi::initCallbackApi() {
  subscribed = cuptiSubscribe(&subscriber, OnCallback, nullptr) == CUPTI_SUCCESS;
}

// NOLINTNEXTLINE(readability-make-member-function-const): that would change its mangled name.
bool CuptiCallbackApi::reenableCallbacks() {
  return subscribed &&
         cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, watched) == CUPTI_SUCCESS;
}

}  // namespace libkineto
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

extern "C" {

// As PyTorch does up to 2.14, before its first profile.
bool KinetoSubscribe() {
  const auto callbacks = libkineto::CuptiCallbackApi::singleton();
  callbacks->initCallbackApi();
  return callbacks->reenableCallbacks();
}

int KinetoLaunchesSeen() { return TheState().launches_seen; }

uint64_t KinetoNow() { return Cycles(); }

// Where its calls of one function of CUPTI go.
void* KinetoTarget() { return reinterpret_cast<void*>(&cuptiActivityRegisterTimestampCallback); }

void KinetoEnable() {
  cuptiActivityRegisterTimestampCallback(Cycles);
  cuptiActivityRegisterCallbacks(Lend, TakeBack);
  for (const auto kind : kKinds) cuptiActivityEnable(kind);
}

void KinetoDisable() {
  for (const auto kind : kKinds) cuptiActivityDisable(kind);
}

// The kernels since the last call.
const Kernel* KinetoCollect(size_t* count) {
  if (HasBuffersOut()) {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    uint8_t off = 0;
    size_t size = sizeof(off);
    cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &size, &off);
  }
  State& state = TheState();
  const std::scoped_lock lock(state.mutex);
  state.kernels.clear();
  for (Buffer& buffer : state.ready) {
    CUpti_Activity* record = nullptr;
    while (cuptiActivityGetNextRecord(buffer.data(), buffer.size(), &record) == CUPTI_SUCCESS) {
      if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
      const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel10&>(*record);
      state.kernels.push_back({kernel.name, kernel.start, kernel.end});
    }
  }
  state.ready.clear();
  *count = state.kernels.size();
  return state.kernels.data();
}

// As with TEARDOWN_CUPTI=1.
void KinetoTearDown() {
  const auto callbacks = libkineto::CuptiCallbackApi::singleton();
  cuptiEnableDomain(1, callbacks->subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
  cuptiUnsubscribe(callbacks->subscriber);
  cuptiFinalize();
  callbacks->subscribed = false;
}

}  // extern "C"
