// Another tool, which intercepts queues and scratch events too. EARLIER_TOOL_TELLS has it print
// what it has seen. With EARLIER_TOOL_TIMES=N it treats the first N kernels as rocprofiler-sdk
// does: each gets a signal of the tool's, and the one that it came with moves to a barrier behind
// it.

#include <hsa_api_trace.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <vector>

namespace {

AmdExtTable* amd = nullptr;
std::atomic<int> kernels = 0;
std::atomic<int> scratch_events = 0;

void OnPackets(const void* packets, uint64_t count, uint64_t /*index*/, void* /*data*/,
               hsa_amd_queue_intercept_packet_writer write) {
  static const char* const to_time = std::getenv("EARLIER_TOOL_TIMES");
  std::vector<hsa_kernel_dispatch_packet_t> rewritten;
  for (const auto& packet :
       std::span(static_cast<const hsa_kernel_dispatch_packet_t*>(packets), count)) {
    rewritten.push_back(packet);
    if ((packet.header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    if (++kernels > (to_time != nullptr ? std::strtol(to_time, nullptr, 10) : 0)) continue;
    amd->hsa_amd_signal_create_fn(1, 0, nullptr, 0, &rewritten.back().completion_signal);
    rewritten.push_back({.header = HSA_PACKET_TYPE_BARRIER_AND | (1 << HSA_PACKET_HEADER_BARRIER),
                         .completion_signal = packet.completion_signal});
  }
  write(rewritten.data(), rewritten.size());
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
