// A stand-in for libroctx64, which does nothing but tell one callback.

#include <atomic>
#include <cstdint>

namespace {

using Callback = int(uint32_t domain, uint32_t operation, void* arguments);

std::atomic<Callback*> callback = nullptr;

uint64_t Tell(uint32_t operation, const char* message, uint64_t range = 0) {
  constexpr uint32_t kDomain = 6;
  struct {
    const char* message;
    uint64_t range;
  } arguments{message, range};
  if (Callback* function = callback) function(kDomain, operation, &arguments);
  return range;
}

}  // namespace

extern "C" {

void roctxRegisterTracerCallback(Callback* function) { callback = function; }
void roctxMarkA(const char* message) { Tell(0, message); }
int roctxRangePushA(const char* message) { return static_cast<int>(Tell(1, message)); }
int roctxRangePop() { return static_cast<int>(Tell(2, nullptr)); }
void roctxRangeStop(uint64_t range) { Tell(4, nullptr, range); }

uint64_t roctxRangeStartA(const char* message) {
  static std::atomic<uint64_t> ranges = 0;
  return Tell(3, message, ++ranges);
}
}
