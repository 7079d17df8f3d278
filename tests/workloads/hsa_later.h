#pragma once

#include <hsa_ext_amd.h>

#include <array>

// What ROCr has in 2026 and our headers lack. It is written apart from the backend's own account,
// so that a slip in either shows.
namespace workload {

using HsaOnError = void (*)(hsa_status_t, hsa_queue_t*, void*);

struct HsaQueueDescriptor {
  enum Engine : uint8_t { kCompute, kCopy };

  uint16_t version = 1;
  uint16_t flags = 0;
  Engine engine = kCompute;
  std::array<uint8_t, 3> reserved_header{};
  uint32_t bytes = 4096 * 64;
  hsa_amd_queue_priority_t priority = HSA_AMD_QUEUE_PRIORITY_NORMAL;
  HsaOnError on_error = nullptr;
  void* data = nullptr;
  hsa_queue_t* queue = nullptr;
  const uint32_t* mask = nullptr;
  hsa_queue_type32_t type = HSA_QUEUE_TYPE_MULTI;
  uint32_t private_bytes = UINT32_MAX;
  uint32_t mask_bits = 0;
  std::array<uint32_t, 3> reserved_compute{};
  uint32_t traffic_class = 0;
  std::array<uint8_t, 20> reserved{};
};

struct HsaClusterPacket {
  uint16_t header = HSA_PACKET_TYPE_VENDOR_SPECIFIC;
  uint8_t format = 3;
  uint8_t dimensions = 3;
  std::array<uint16_t, 3> group{};
  uint16_t reserved = 0;
  uint32_t clusters_x = 1;
  std::array<uint16_t, 2> clusters_yz{};
  std::array<uint8_t, 3> cluster{};
  uint8_t hint = 0;
  uint32_t private_bytes = 0;
  uint32_t group_bytes = 0;
  uint64_t kernel_object = 0;
  void* arguments = nullptr;
  hsa_signal_t after{};
  hsa_signal_t done{};
};

// Only the stand-in's: the backend reads no field of a batched copy.
struct HsaBatchedCopy {
  void* to;
  const void* from;
  size_t bytes;
  hsa_signal_t done;
};

using HsaCreateQueues = hsa_status_t(hsa_agent_t, HsaQueueDescriptor*, uint32_t);
using HsaAcquireQueue = hsa_status_t(hsa_agent_t, hsa_queue_type_t, hsa_amd_queue_priority_t,
                                     HsaOnError, void*, uint64_t, hsa_queue_t**);
using HsaCopyBatch = hsa_status_t(const HsaBatchedCopy*, uint32_t, uint32_t, const hsa_signal_t*);

// Their places in AmdExtTable, and its length.
constexpr size_t kAcquireQueueEntry = 76;
constexpr size_t kCopyBatchEntry = 78;
constexpr size_t kCreateQueuesEntry = 86;
constexpr size_t kLaterEntries = 93;

}  // namespace workload
