// What rocprofiler-sdk does to ROCr: it gives each dispatch and each copy a signal of its own, and
// makes their records on ROCr's handler thread.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>

#include "stand_ins/rocprofiler/sdk.h"

namespace stand_in {
namespace {

using Symbol = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;

constexpr uint64_t kFirstAgent = 51'000;  // The real ids start anywhere.
constexpr uint32_t kRegisters = 8;

CoreApiTable core;
AmdExtTable amd;
std::atomic<uint64_t> under_way = 0;
std::mutex symbols_mutex;

// By kernel object, with the executable in place of the code object.
std::map<uint64_t, Symbol>& Symbols() {
  static auto* const symbols = new std::map<uint64_t, Symbol>();
  return *symbols;
}

template <class Value>
Value Ask(auto get_info, auto handle, auto attribute) {
  Value value{};
  get_info(handle, attribute, &value);
  return value;
}

rocprofiler_agent_id_t IdOf(hsa_agent_t agent) {
  const auto node = static_cast<hsa_agent_info_t>(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID);
  return {kFirstAgent + Ask<uint32_t>(core.hsa_agent_get_info_fn, agent, node)};
}

bool IsGpu(hsa_agent_t agent) {
  return Ask<hsa_device_type_t>(core.hsa_agent_get_info_fn, agent, HSA_AGENT_INFO_DEVICE) ==
         HSA_DEVICE_TYPE_GPU;
}

struct Timed {
  // Gives the signal that the GPU is to fire.
  hsa_signal_t Begin() {
    core.hsa_signal_create_fn(1, 0, nullptr, &ours);
    ++under_way;
    const hsa_signal_t signal = ours;
    amd.hsa_amd_signal_async_handler_fn(signal, HSA_SIGNAL_CONDITION_LT, 1, OnEnd, this);
    return signal;
  }

  static bool OnEnd(hsa_signal_value_t /*value*/, void* data) {
    const std::unique_ptr<Timed> work(static_cast<Timed*>(data));
    auto [start, end] = work->Times();
    // Times outside what the CPU saw are moved, and nothing says so.
    const uint64_t late = end - std::min(end, Now());
    const uint64_t early = work->began - std::min(work->began, start - late);
    work->record.start_timestamp = start - late + early;
    work->record.end_timestamp = end - late + early;
    Deliver(work->audiences, work->record);
    if (work->theirs.handle != 0) core.hsa_signal_subtract_screlease_fn(work->theirs, 1);
    core.hsa_signal_destroy_fn(work->ours);
    --under_way;
    return false;
  }

  std::pair<uint64_t, uint64_t> Times() const {
    if (IsMode("unset")) return {};
    if (record.kind == ROCPROFILER_BUFFER_TRACING_MEMORY_COPY) {
      hsa_amd_profiling_async_copy_time_t time{};
      amd.hsa_amd_profiling_get_async_copy_time_fn(ours, &time);
      return {time.start, time.end};
    }
    hsa_amd_profiling_dispatch_time_t time{};
    amd.hsa_amd_profiling_get_dispatch_time_fn(agent, ours, &time);
    return {time.start, time.end};
  }

  std::vector<Audience> audiences;
  Record record{};
  hsa_agent_t agent{};
  hsa_signal_t theirs{};
  hsa_signal_t ours{};
  uint64_t began = Now();
};

struct Queue {
  hsa_agent_t agent{};
  uint64_t id = 0;
};

rocprofiler_kernel_dispatch_info_t Describe(const Queue& queue,
                                            const hsa_kernel_dispatch_packet_t& packet) {
  const std::scoped_lock lock(symbols_mutex);
  const auto symbol = Symbols().find(packet.kernel_object);
  return {
      .size = offsetof(rocprofiler_kernel_dispatch_info_t, reserved_padding),
      .agent_id = IdOf(queue.agent),
      .queue_id = {queue.id},
      .kernel_id = symbol != Symbols().end() ? symbol->second.kernel_id : 0,
      .private_segment_size = packet.private_segment_size,
      .group_segment_size = packet.group_segment_size,
      .workgroup_size = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
      .grid_size = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z}};
}

void OnPackets(const void* packets, uint64_t count, uint64_t /*index*/, void* data,
               hsa_amd_queue_intercept_packet_writer write) {
  constexpr auto kKind = ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH;
  const Queue& queue = *static_cast<Queue*>(data);
  std::vector<hsa_kernel_dispatch_packet_t> changed;
  for (const auto& packet :
       std::span(static_cast<const hsa_kernel_dispatch_packet_t*>(packets), count)) {
    changed.push_back(packet);
    if ((packet.header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    auto audiences = AskAround(kKind, ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH);
    if (audiences.empty()) continue;
    const Record record{.size = sizeof(record),
                        .kind = kKind,
                        .operation = ROCPROFILER_KERNEL_DISPATCH_COMPLETE,
                        .dispatch_info = Describe(queue, packet)};
    changed.back().completion_signal =
        (new Timed{std::move(audiences), record, queue.agent})->Begin();
    if (packet.completion_signal.handle == 0) continue;
    changed.push_back({.completion_signal = packet.completion_signal});
    changed.back().header = HSA_PACKET_TYPE_BARRIER_AND | (1 << HSA_PACKET_HEADER_BARRIER);
  }
  write(changed.data(), changed.size());
}

hsa_status_t CreateQueue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                         void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data,
                         uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t** queue) {
  if (amd.hsa_amd_queue_intercept_create_fn(agent, size, type, on_error, data, private_bytes,
                                            group_bytes, queue) != HSA_STATUS_SUCCESS) {
    Fail("could not create an intercept queue");
  }
  amd.hsa_amd_profiling_set_profiler_enabled_fn(*queue, 1);
  return amd.hsa_amd_queue_intercept_register_fn(*queue, OnPackets, new Queue{agent, (*queue)->id});
}

hsa_signal_t TimeCopy(hsa_agent_t to, hsa_agent_t from, hsa_signal_t theirs) {
  constexpr auto kKind = ROCPROFILER_BUFFER_TRACING_MEMORY_COPY;
  auto audiences = AskAround(kKind, ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_MEMORY_COPY);
  if (audiences.empty()) return theirs;
  const int direction =
      ROCPROFILER_MEMORY_COPY_HOST_TO_HOST + int{IsGpu(to)} + (2 * int{IsGpu(from)});
  Record record{.size = offsetof(Record, dispatch_info), .kind = kKind};
  std::memcpy(&record.operation, &direction, sizeof(direction));
  std::memset(&record.dispatch_info, 0x5a, sizeof(record.dispatch_info));
  return (new Timed{.audiences = std::move(audiences), .record = record, .theirs = theirs})
      ->Begin();
}

hsa_status_t Freeze(hsa_executable_t executable, const char* options) {
  const hsa_status_t status = core.hsa_executable_freeze_fn(executable, options);
  const auto visit = [](hsa_executable_t owner, hsa_executable_symbol_t found, void* /*data*/) {
    static constinit std::atomic<uint64_t> kernels = 0;
    const auto get_info = core.hsa_executable_symbol_get_info_fn;
    if (Ask<hsa_symbol_kind_t>(get_info, found, HSA_EXECUTABLE_SYMBOL_INFO_TYPE) !=
        HSA_SYMBOL_KIND_KERNEL)
      return HSA_STATUS_SUCCESS;
    std::string name(Ask<uint32_t>(get_info, found, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH), '\0');
    get_info(found, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.data());
    Symbol symbol{
        .size = sizeof(symbol),
        .kernel_id = ++kernels,
        .code_object_id = owner.handle,
        .kernel_name = name.c_str(),
        .kernel_object = Ask<uint64_t>(get_info, found, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT),
        .arch_vgpr_count = kRegisters};
    TellOfSymbol(ROCPROFILER_CALLBACK_PHASE_LOAD, &symbol);
    symbol.kernel_name = nullptr;
    const std::scoped_lock lock(symbols_mutex);
    Symbols()[symbol.kernel_object] = symbol;
    return HSA_STATUS_SUCCESS;
  };
  if (status == HSA_STATUS_SUCCESS)
    core.hsa_executable_iterate_symbols_fn(executable, visit, nullptr);
  return status;
}

hsa_status_t Destroy(hsa_executable_t executable) {
  const std::scoped_lock lock(symbols_mutex);
  for (auto& [object, symbol] : Symbols()) {
    if (symbol.code_object_id != executable.handle) continue;
    TellOfSymbol(ROCPROFILER_CALLBACK_PHASE_UNLOAD, &symbol);
    symbol.code_object_id = 0;
  }
  return core.hsa_executable_destroy_fn(executable);
}

// Empty if there is no such file.
std::map<std::string, uint64_t> ReadNode(uint32_t node, const char* file) {
  const std::string path =
      "/sys/devices/virtual/kfd/kfd/topology/nodes/" + std::to_string(node) + file;
  std::map<std::string, uint64_t> properties;
  if (FILE* text = std::fopen(path.c_str(), "r")) {
    std::array<char, 64> name{};
    std::array<char, 64> value{};
    while (std::fscanf(text, "%63s %63s", name.data(), value.data()) == 2)
      properties[name.data()] = std::stoull(value.data());
    std::fclose(text);
  }
  return properties;
}

}  // namespace

void InterceptRocr(HsaApiTable& root) {
  core = *root.core_;
  amd = *root.amd_ext_;
  root.core_->hsa_executable_freeze_fn = Freeze;
  root.core_->hsa_executable_destroy_fn = Destroy;
  if (IsWanted(ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH))
    root.core_->hsa_queue_create_fn = CreateQueue;
  if (!IsWanted(ROCPROFILER_BUFFER_TRACING_MEMORY_COPY)) return;
  amd.hsa_amd_profiling_async_copy_enable_fn(true);
  root.amd_ext_->hsa_amd_memory_async_copy_fn = [](void* to, hsa_agent_t its, const void* from,
                                                   hsa_agent_t other, size_t bytes, uint32_t count,
                                                   const hsa_signal_t* after, hsa_signal_t signal) {
    return amd.hsa_amd_memory_async_copy_fn(to, its, from, other, bytes, count, after,
                                            TimeCopy(its, other, signal));
  };
  root.amd_ext_->hsa_amd_memory_async_copy_on_engine_fn =
      [](void* to, hsa_agent_t its, const void* from, hsa_agent_t other, size_t bytes,
         uint32_t count, const hsa_signal_t* after, hsa_signal_t signal,
         hsa_amd_sdma_engine_id_t engine, bool force) {
        return amd.hsa_amd_memory_async_copy_on_engine_fn(
            to, its, from, other, bytes, count, after, TimeCopy(its, other, signal), engine, force);
      };
}

void AwaitWork() {
  while (under_way > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

}  // namespace stand_in

// They come from the driver's files, since ROCr may not have started.
extern "C" rocprofiler_status_t rocprofiler_query_available_agents(
    rocprofiler_agent_version_t version, rocprofiler_query_available_agents_cb_t callback,
    size_t agent_size, void* data) {
  using namespace stand_in;
  if (agent_size > sizeof(rocprofiler_agent_t)) return ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI;
  std::vector<const void*> agents;
  for (uint32_t node = 0;; ++node) {
    auto properties = ReadNode(node, "/properties");
    if (properties.empty()) break;
    const auto simds = static_cast<uint32_t>(properties["simd_count"]);
    auto* agent = new rocprofiler_agent_t{
        .size = sizeof(rocprofiler_agent_t),
        .id = {kFirstAgent + node},
        .type = simds > 0 ? ROCPROFILER_AGENT_TYPE_GPU : ROCPROFILER_AGENT_TYPE_CPU,
        .mem_banks_count = 1,
        .cu_count = simds / 4,
        .location_id = static_cast<uint32_t>(properties["location_id"]),
        .mem_banks =
            new rocprofiler_agent_mem_bank_t{
                .size_in_bytes = ReadNode(node, "/mem_banks/0/properties")["size_in_bytes"]},
        .name = "gfx90a",
        .product_name = "",
        .runtime_visibility = {.hsa = 1, .hip = 1}};
    std::memcpy(&agent->uuid, &properties["unique_id"], sizeof(uint64_t));
    agents.push_back(agent);
  }
  return callback(version, agents.data(), agents.size(), data);
}
