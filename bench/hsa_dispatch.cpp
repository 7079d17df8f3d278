// What the HSA backend costs the host for each dispatch. Run it under `gpurec run`; see
// docs/amd.md. The backend leaves a cooperative queue alone, so one of those is the floor.

#include <dlfcn.h>
#include <pthread.h>

#include <ctime>
#include <utility>

#include "paired.h"
#include "workloads/hsa_device.h"

namespace {

using namespace workload;

constexpr int kBatch = 1000;

// What the backend's own code has called on this thread.
thread_local uint64_t allocations = 0;
thread_local uint64_t locks = 0;
thread_local bool counting = false;

bool IsOurs(void* caller) {
  if (!std::exchange(counting, false)) return false;
  Dl_info info{};
  const bool ours =
      dladdr(caller, &info) != 0 && std::strstr(info.dli_fname, "libgpurec") != nullptr;
  counting = true;
  return ours;
}

double CpuNs() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (static_cast<double>(now.tv_sec) * 1e9) + static_cast<double>(now.tv_nsec);
}

// The wait takes the results, so the time has both halves of the work.
double Batch(HsaQueue& queue, const HsaKernel& kernel, const HsaSignal* signal) {
  const double start = CpuNs();
  for (int index = 0; index < kBatch; ++index) {
    queue.Write(kernel, signal != nullptr ? signal->Expect() : hsa_signal_t());
  }
  queue.Ring();
  queue.Synchronize();
  return (CpuNs() - start) / kBatch;
}

void Run() {
  const HsaDevice device;
  const HsaKernel tick = device.code.Kernel("tick");
  const HsaSignal done;
  HsaQueue traced(device.gpu.handle);
  HsaQueue plain(device.gpu.handle, HSA_QUEUE_TYPE_COOPERATIVE);
  for (const HsaSignal* signal : {static_cast<const HsaSignal*>(nullptr), &done}) {
    bench::Paired(
        signal != nullptr ? "a dispatch with a signal" : "a dispatch",
        [&] { return Batch(traced, tick, signal); }, "one that is not traced",
        [&] { return Batch(plain, tick, signal); });
  }
  // Twice from one call, since a stack is given its id when it is first seen.
  const volatile int rounds = 2;  // So that the loop is not unrolled.
  for (int round = 0; round < rounds; ++round) {
    allocations = locks = 0;
    counting = true;
    Batch(traced, tick, &done);
  }
  counting = false;
  std::printf("%d dispatches and a wait: %lu allocations, %lu locks\n", kBatch, allocations, locks);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" void* __libc_malloc(size_t bytes);

extern "C" void* malloc(size_t bytes) noexcept {
  allocations += IsOurs(__builtin_return_address(0)) ? 1U : 0U;
  return __libc_malloc(bytes);
}

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static auto* const real =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  locks += IsOurs(__builtin_return_address(0)) ? 1U : 0U;
  return real(mutex);
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

int main() {
  try {
    Run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hsa_dispatch: %s\n", error.what());
    return 1;
  }
}
