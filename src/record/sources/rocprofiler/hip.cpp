#include "record/sources/rocprofiler/hip.h"

#include <unistd.h>

#include <array>

#include "base/process.h"

namespace gpurec::rocprofiler {
namespace {

void* LoadedHip() {
  const std::optional<std::string> path = MappedLibrary(getpid(), "libamdhip64");
  void* library = path ? dlopen(path->c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) throw Error("the program's HIP is not a libamdhip64.so");
  return library;
}

}  // namespace

Hip::Hip() : library(LoadedHip()) {}

std::optional<int> Hip::CurrentDevice() const {
  int device = 0;
  return get_device_(&device) == hipSuccess ? std::optional(device) : std::nullopt;
}

std::optional<int> Hip::DeviceOf(hipStream_t stream) const {
  const int device = get_stream_device_(stream);
  return device >= 0 ? std::optional(device) : std::nullopt;
}

std::string Hip::PciAddressOf(int device) const {
  std::array<char, 32> text{};
  return get_pci_address_(text.data(), text.size() - 1, device) == hipSuccess ? text.data() : "";
}

// To ask about the null stream during a capture is an error.
bool Hip::IsCapturing(hipStream_t stream) const {
  hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
  return stream != nullptr && stream != hipStreamLegacy &&
         is_capturing_(stream, &status) == hipSuccess && status != hipStreamCaptureStatusNone;
}

event::Memory Hip::MemoryAt(const void* address) const {
  using event::Memory;
  hipPointerAttribute_t attributes{};
  if (address == nullptr || get_attributes_(&attributes, address) != hipSuccess)
    return Memory::kUnknown;
  if (attributes.isManaged != 0) return Memory::kManaged;
  switch (attributes.type) {
    case hipMemoryTypeUnregistered: return Memory::kPageable;
    case hipMemoryTypeHost: return Memory::kPinned;
    case hipMemoryTypeDevice: return Memory::kDevice;
    default: return Memory::kUnknown;
  }
}

hipMemPool_t Hip::CurrentPool(int device) const {
  hipMemPool_t pool = nullptr;
  return get_pool_(&pool, device) == hipSuccess ? pool : nullptr;
}

std::optional<uint64_t> Hip::ReservedBytes(hipMemPool_t pool) const {
  uint64_t bytes = 0;
  const hipError_t status = get_pool_attribute_(pool, hipMemPoolAttrReservedMemCurrent, &bytes);
  return status == hipSuccess ? std::optional(bytes) : std::nullopt;
}

}  // namespace gpurec::rocprofiler
