// Another tool, which intercepts queues and scratch events too. EARLIER_TOOL_TELLS has it print
// what it has seen.

#include <hsa_api_trace.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <span>

namespace {

AmdExtTable* amd = nullptr;
std::atomic<int> kernels = 0;
std::atomic<int> scratch_events = 0;

void OnPackets(const void* packets, uint64_t count, uint64_t /*index*/, void* /*data*/,
               hsa_amd_queue_intercept_packet_writer write) {
  for (const auto& packet :
       std::span(static_cast<const hsa_kernel_dispatch_packet_t*>(packets), count)) {
    kernels += int{(packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH};
  }
  write(packets, count);
}

hsa_status_t CreateQueue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                         void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data,
                         uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t** queue) {
  const hsa_status_t status = amd->hsa_amd_queue_intercept_create_fn(
      agent, size, type, on_error, data, private_bytes, group_bytes, queue);
  if (status != HSA_STATUS_SUCCESS) return status;
  return amd->hsa_amd_queue_intercept_register_fn(*queue, OnPackets, nullptr);
}

}  // namespace

extern "C" bool OnLoad(HsaApiTable* root, uint64_t /*version*/, uint64_t /*failed_count*/,
                       const char* const* /*failed*/) {
  amd = root->amd_ext_;
  root->core_->hsa_queue_create_fn = CreateQueue;
  if (root->version.major_id >= 3) {
    root->tools_->hsa_amd_tool_scratch_event_alloc_end_fn = [](hsa_amd_tool_event_t /*event*/) {
      ++scratch_events;
      return HSA_STATUS_SUCCESS;
    };
  }
  return true;
}

extern "C" void OnUnload() {
  if (std::getenv("EARLIER_TOOL_TELLS") == nullptr) return;
  std::printf("%d kernels, %d scratch\n", kernels.load(), scratch_events.load());
}
