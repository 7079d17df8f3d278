#pragma once

#include <gpurec/gpurec.h>

#include <memory_resource>
#include <new>
#include <utility>

namespace gpurec::sdk {

// As Fail, and `text` is followed by what an adapter last said on this thread, which is said once.
gpurec_status FailForDevice(gpurec_status status, const char* text) noexcept;

// Before a device is taken on, so that it is not given the blame for another's failure.
void ForgetDeviceFailure() noexcept;

// Whether it has every function that is not optional.
inline bool IsComplete(const gpurec_device& device) {
  return device.create_event != nullptr && device.destroy_event != nullptr &&
         device.record_event != nullptr && device.query_event != nullptr &&
         device.wait_event != nullptr && device.elapsed_ns != nullptr;
}

// A device that is destroyed with this object.
struct OwnedDevice {
  explicit OwnedDevice(const gpurec_device& device) : api(device) {}
  OwnedDevice(OwnedDevice&& other) noexcept : api(std::exchange(other.api, {})) {}
  OwnedDevice(const OwnedDevice&) = delete;
  OwnedDevice& operator=(const OwnedDevice&) = delete;
  ~OwnedDevice() {
    if (api.destroy != nullptr) api.destroy(api.self);
  }

  gpurec_device api;
};

// The caller's allocator, or the heap, for std::pmr containers.
class HostMemory final : public std::pmr::memory_resource {
 public:
  explicit HostMemory(const gpurec_allocator& allocator) : allocator_(allocator) {}

 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    if (allocator_.allocate == nullptr) {
      return std::pmr::new_delete_resource()->allocate(bytes, alignment);
    }
    void* pointer = allocator_.allocate(allocator_.self, bytes, alignment);
    if (pointer == nullptr) throw std::bad_alloc();
    return pointer;
  }

  void do_deallocate(void* pointer, size_t bytes, size_t alignment) override {
    if (allocator_.allocate == nullptr) {
      std::pmr::new_delete_resource()->deallocate(pointer, bytes, alignment);
    } else if (allocator_.free != nullptr) {
      allocator_.free(allocator_.self, pointer, bytes);
    }
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  gpurec_allocator allocator_;
};

}  // namespace gpurec::sdk
