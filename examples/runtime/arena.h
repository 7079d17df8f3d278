// The runtime's memory: one arena from the driver, and blocks inside it.
#pragma once

#include <gpurec/gpurec.h>

#include <map>
#include <new>

#include "device.h"

class Arena {
 public:
  Arena(gpurec_gpu gpu, uint32_t bytes)
      : bytes_(bytes),
        backing_(gpurec_pool_open_on("arena", GPUREC_LEVEL_BACKING, gpu)),
        blocks_(gpurec_pool_open_on("blocks", GPUREC_LEVEL_POOL, gpu)) {
    gpurec_alloc(backing_, AddressOf(0), bytes);
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { gpurec_free(backing_, AddressOf(0)); }

  // Takes the first gap that is large enough.
  Block Reserve(uint32_t bytes) {
    uint32_t offset = 0;
    for (const auto& [start, end] : used_) {
      if (start - offset >= bytes) break;
      offset = (end + kAlignment - 1) / kAlignment * kAlignment;
    }
    if (bytes > bytes_ - offset) {
      gpurec_alloc_failed(blocks_, bytes);
      throw std::bad_alloc();
    }
    used_[offset] = offset + bytes;
    GPUREC_RESERVE(blocks_, AddressOf(offset), bytes);
    return {.offset = offset, .bytes = bytes};
  }

  void Release(Block block) {
    GPUREC_RELEASE(blocks_, AddressOf(block.offset));
    used_.erase(block.offset);
  }

 private:
  static constexpr uint32_t kAlignment = 256;

  // To gpurec, an offset is as good as an address.
  static const void* AddressOf(uintptr_t offset) {
    return reinterpret_cast<const void*>(offset);  // NOLINT(performance-no-int-to-ptr)
  }

  uint32_t bytes_;
  gpurec_pool* backing_;
  gpurec_pool* blocks_;
  std::map<uint32_t, uint32_t> used_;  // From where to where.
};
