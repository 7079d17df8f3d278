// The least that a tool can do to time every kernel through CUPTI: take the records and count them.
// The driver loads it through CUDA_INJECTION64_PATH.

#include <cupti.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr size_t kBufferBytes = size_t{8} << 20;
std::atomic<size_t> kernels = 0;

void CUPTIAPI Lend(uint8_t** buffer, size_t* size, size_t* max_records) {
  *buffer = new uint8_t[kBufferBytes];
  *size = kBufferBytes;
  *max_records = 0;
}

void CUPTIAPI Count(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                    size_t filled) {
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) ++kernels;
  delete[] buffer;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  cuptiActivityRegisterCallbacks(Lend, Count);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  return int{std::atexit([] {
               cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
               static_cast<void>(std::fprintf(stderr, "bare: %zu kernels\n", kernels.load()));
             }) == 0};
}
