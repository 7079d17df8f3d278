#pragma once

#include <hsa_api_trace.h>

#include <array>
#include <cstddef>

// What ROCr has gained since the oldest headers that we build with, as far as we use it.
namespace gpurec::hsa {

using QueueErrorHandler = void (*)(hsa_status_t status, hsa_queue_t* queue, void* data);

// One request to hsa_amd_queue_create, through which HIP makes its queues from mid-2026.
struct QueueDescriptor {
  static constexpr uint16_t kVersion = 1;
  static constexpr uint8_t kComputeEngine = 0;

  uint16_t version;
  uint16_t placement;
  uint8_t engine;
  uint32_t ring_bytes;
  hsa_amd_queue_priority_t priority;
  QueueErrorHandler on_error;
  void* data;
  hsa_queue_t* queue;    // The result.
  const uint32_t* mask;  // Of compute units. It and the next three are the compute engine's.
  hsa_queue_type32_t type;
  uint32_t private_bytes;
  uint32_t mask_bits;
  std::array<uint32_t, 9> rest;
};
static_assert(sizeof(QueueDescriptor) == 96 && offsetof(QueueDescriptor, ring_bytes) == 8 &&
              offsetof(QueueDescriptor, mask) == 40);

// A vendor's packet that launches a kernel in clusters of groups. Apart from the grid, what we read
// of it lies where an ordinary dispatch packet has it.
struct ClusterPacket {
  static constexpr uint8_t kFormat = 3;

  uint16_t header;
  uint8_t format;
  uint8_t setup;
  std::array<uint16_t, 4> group;
  uint32_t clusters_x;
  uint16_t clusters_y;
  uint16_t clusters_z;
  uint8_t groups_x;  // In a cluster, as are the next two.
  uint8_t groups_y;
  uint8_t groups_z;
};
static_assert(offsetof(ClusterPacket, clusters_x) == 12 && offsetof(ClusterPacket, groups_x) == 20);

// Another view of AmdExtTable, to which entries are only ever appended.
struct LaterAmdTable {
  ApiTableVersion version;
  std::array<void*, 76> earlier;
  hsa_status_t (*counted_queue_acquire)(hsa_agent_t agent, hsa_queue_type_t type,
                                        hsa_amd_queue_priority_t priority,
                                        QueueErrorHandler on_error, void* data, uint64_t flags,
                                        hsa_queue_t** queue);
  void* counted_queue_release;
  hsa_status_t (*memory_async_batch_copy)(const void* copies, uint32_t count, uint32_t wait_count,
                                          const hsa_signal_t* waits);
  std::array<void*, 7> between;
  hsa_status_t (*queue_create)(hsa_agent_t agent, QueueDescriptor* descriptors, uint32_t count);
};
static_assert(offsetof(LaterAmdTable, queue_create) ==
              sizeof(ApiTableVersion) + (86 * sizeof(void*)));

}  // namespace gpurec::hsa
