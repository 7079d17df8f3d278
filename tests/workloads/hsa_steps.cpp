// What only HSA has. Each argument is one step, and one that names a kernel launches it.

#include <dlfcn.h>

#include <bit>
#include <functional>
#include <iostream>
#include <map>
#include <span>

#include "workloads/hsa_device.h"
#include "workloads/hsa_later.h"

namespace workload {
namespace {

constexpr size_t kBytes = size_t{2} << 20;

// What is left is not destroyed, since a queue may be stuck.
HsaDevice* device = nullptr;
HsaQueue* queue = nullptr;
HsaExecutable* loaded = nullptr;

void Require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

template <class Function>
Function* Roctx(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libroctx64.so.4", RTLD_LAZY), name));
}

void OpenQueue(hsa_queue_type32_t type = HSA_QUEUE_TYPE_MULTI) {
  delete queue;
  queue = new HsaQueue(device->gpu.handle, type);
}

void Start() {
  device = new HsaDevice;
  loaded = &device->code;
  OpenQueue();
}

void ShutDown() {
  delete queue;
  queue = nullptr;
  Check(hsa_shut_down());
}

// Prints a kernel's own time and a copy's, as the program is told them. A barrier then uses the
// same signal, and must have times of its own.
void TimeOwnWork() {
  const HsaSignal done;
  const hsa_agent_t gpu = device->gpu.handle;
  hsa_amd_profiling_dispatch_time_t kernel{};
  hsa_amd_profiling_dispatch_time_t barrier{};
  Check(hsa_amd_profiling_set_profiler_enabled(queue->handle(), 1));
  queue->Launch(loaded->Kernel("tick"), done.Expect());
  while (hsa_signal_load_scacquire(done.handle()) != 0) std::this_thread::yield();
  Check(hsa_amd_profiling_get_dispatch_time(gpu, done.handle(), &kernel));
  queue->Barrier(done.Expect());
  done.Wait();
  Check(hsa_amd_profiling_get_dispatch_time(gpu, done.handle(), &barrier));
  Require(barrier.start >= kernel.end, "the barrier has the kernel's times");
  Check(hsa_amd_profiling_set_profiler_enabled(queue->handle(), 0));

  hsa_amd_profiling_async_copy_time_t copy{};
  Check(hsa_amd_profiling_async_copy_enable(true));
  Check(hsa_amd_memory_async_copy(device->gpu.Allocate(kBytes), gpu, device->gpu.Allocate(kBytes),
                                  gpu, kBytes, 0, nullptr, done.Expect()));
  done.Wait();
  Check(hsa_amd_profiling_get_async_copy_time(done.handle(), &copy));
  Check(hsa_amd_profiling_async_copy_enable(false));
  std::cout << kernel.end - kernel.start << ' ' << copy.end - copy.start << '\n';
}

void CopyInOtherWays() {
  const HsaSignal done;
  const hsa_agent_t cpu = device->cpu.handle;
  const hsa_agent_t gpu = device->gpu.handle;
  void* buffer = device->gpu.Allocate(kBytes);
  void* host = device->cpu.Allocate(kBytes);
  Check(hsa_amd_agents_allow_access(1, &gpu, nullptr, host));
  Check(hsa_amd_memory_async_copy(buffer, gpu, host, cpu, 0, 0, nullptr, done.handle()));
  Check(hsa_amd_memory_async_copy_on_engine(buffer, gpu, host, cpu, 1024, 0, nullptr, done.Expect(),
                                            HSA_AMD_SDMA_ENGINE_0, false));
  done.Wait();
  const hsa_pitched_ptr_t to{host, 256, 2048};
  const hsa_pitched_ptr_t from{buffer, 256, 2048};
  const hsa_dim3_t corner{};
  const hsa_dim3_t range{256, 8, 1};
  Check(hsa_amd_memory_async_copy_rect(&to, &corner, &from, &corner, &range, gpu, hsaDeviceToHost,
                                       0, nullptr, done.Expect()));
  done.Wait();
  Check(hsa_memory_copy(buffer, host, 4096));
}

// Each size is its own multiple of kBytes.
void UseMemory() {
  Check(hsa_amd_memory_pool_free(device->gpu.Allocate(kBytes)));
  device->cpu.Allocate(2 * kBytes);
  void* address = nullptr;
  Check(hsa_memory_allocate({device->gpu.pool.handle}, 3 * kBytes, &address));
  Check(hsa_memory_free(address));
  for (const size_t bytes : {4 * kBytes, 5 * kBytes}) {
    hsa_amd_vmem_alloc_handle_t handle{};
    Check(hsa_amd_vmem_address_reserve(&address, bytes, 0, 0));
    Check(hsa_amd_vmem_handle_create(device->gpu.pool, bytes, MEMORY_TYPE_NONE, 0, &handle));
    Check(hsa_amd_vmem_map(address, bytes, 0, handle, 0));
    Check(hsa_amd_vmem_handle_release(handle));
  }
  Check(hsa_amd_vmem_unmap(address, 5 * kBytes));
  Require(hsa_amd_memory_pool_allocate(device->gpu.pool, size_t{1} << 50, 0, &address) != 0,
          "a petabyte was allocated");
}

// As a kernel would: SYMBOL:INDEX:AMOUNT.
void AddToCounter(const std::string& text) {
  const size_t amount_at = text.rfind(':');
  const size_t index_at = text.rfind(':', amount_at - 1);
  uint64_t* counter = loaded->Ask<uint64_t*>(text.substr(0, index_at),
                                             HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS) +
                      std::stoul(text.substr(index_at + 1));
  uint64_t count = 0;
  Check(hsa_memory_copy(&count, counter, sizeof(count)));
  count += std::stoul(text.substr(amount_at + 1));
  Check(hsa_memory_copy(counter, &count, sizeof(count)));
}

// This and what uses it are for the stand-in's mode `later`.
template <class Function>
Function* StandIn(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

template <class Function>
Function* Later(size_t entry) {
  return reinterpret_cast<Function*>(StandIn<void*(size_t)>("StandInEntry")(entry));
}

void Adopt(hsa_queue_t* made) {
  delete queue;
  queue = new HsaQueue(made);
}

// One call for a queue of the copy engine, one that is refused, and the one to go on with.
void DescribeQueues(uint16_t version) {
  const uint32_t mask = 0xf0;
  std::array<HsaQueueDescriptor, 3> asked{{{.engine = HsaQueueDescriptor::kCopy},
                                           {.bytes = (1024 * 64) + 1},
                                           {.version = version,
                                            .bytes = 1024 * 64,
                                            .priority = HSA_AMD_QUEUE_PRIORITY_HIGH,
                                            .on_error = HsaQueue::OnError,
                                            .data = &HsaQueue::failure_code,
                                            .mask = &mask,
                                            .mask_bits = 32}}};
  const hsa_status_t status =
      Later<HsaCreateQueues>(kCreateQueuesEntry)(device->gpu.handle, asked.data(), asked.size());
  Require(status == HSA_STATUS_ERROR_INVALID_ARGUMENT && asked[1].queue == nullptr,
          "a bad queue was made");
  Check(hsa_queue_destroy(asked[0].queue));
  Adopt(asked[2].queue);
  StandIn<void(const hsa_queue_t*)>("StandInDescribe")(queue->handle());
  std::fflush(stdout);
}

void AcquireQueue() {
  hsa_queue_t* made = nullptr;
  Check(Later<HsaAcquireQueue>(kAcquireQueueEntry)(device->gpu.handle, HSA_QUEUE_TYPE_MULTI,
                                                   HSA_AMD_QUEUE_PRIORITY_NORMAL, nullptr, nullptr,
                                                   0, &made));
  Adopt(made);
}

void LaunchInClusters(const HsaKernel& kernel) {
  const HsaSignal done;
  const HsaClusterPacket packet{.group = {8, 4, 2},
                                .clusters_x = 5,
                                .clusters_yz = {7, 11},
                                .cluster = {2, 3, 4},
                                .private_bytes = kernel.private_bytes,
                                .kernel_object = kernel.object,
                                .done = done.Expect()};
  queue->Put(HSA_PACKET_TYPE_VENDOR_SPECIFIC, HsaQueue::Order::kAfterEarlier,
             std::bit_cast<hsa_kernel_dispatch_packet_t>(packet));
  queue->Ring();
  done.Wait();
}

// An ordinary copy, and then a batched one with the same signal.
void CopyInBatch() {
  const HsaSignal done;
  const hsa_agent_t gpu = device->gpu.handle;
  auto* buffer = static_cast<char*>(device->gpu.Allocate(128));
  const auto times = [&] {
    hsa_amd_profiling_async_copy_time_t told{};
    done.Wait();
    Check(hsa_amd_profiling_get_async_copy_time(done.handle(), &told));
    return told;
  };
  Check(hsa_amd_memory_async_copy(buffer, gpu, buffer + 64, gpu, 64, 0, nullptr, done.Expect()));
  const uint64_t first_end = times().end;
  const HsaBatchedCopy copy{buffer, buffer + 64, 64, done.Expect()};
  Check(Later<HsaCopyBatch>(kCopyBatchEntry)(&copy, 1, 0, nullptr));
  Require(times().start >= first_end, "the batch has the times of the copy before it");
}

void Run(std::span<char*> words) {
  std::string text;
  uint64_t range = 0;
  size_t gpu = 0;
  const std::map<std::string, std::function<void()>> steps{
      {"start", Start},
      {"shutdown", ShutDown},
      {"queue", [] { OpenQueue(); }},
      {"cooperative", [] { OpenQueue(HSA_QUEUE_TYPE_COOPERATIVE); }},
      {"described", [&] { DescribeQueues(static_cast<uint16_t>(std::stoi(text))); }},
      {"counted", AcquireQueue},
      {"clusters", [&] { LaunchInClusters(loaded->Kernel(text)); }},
      {"batch", CopyInBatch},
      {"npu", [] { const HsaQueue other(HsaAgent::All(HSA_DEVICE_TYPE_DSP).at(0).handle); }},
      {"any", [&] { queue->Write(loaded->Kernel(text), {}, HsaQueue::Order::kAny); }},
      {"ring", [] { queue->Ring(); }},
      {"sync", [] { queue->Synchronize(); }},
      {"reclaim", [] { Check(hsa_amd_agent_set_async_scratch_limit(device->gpu.handle, 0)); }},
      {"times", TimeOwnWork},
      {"copies", CopyInOtherWays},
      {"memory", UseMemory},
      {"gpu", [&] { gpu = std::stoul(text); }},
      {"load",
       [&] {
         loaded =
             new HsaExecutable(HsaAgent::All(HSA_DEVICE_TYPE_GPU).at(gpu).handle, text.c_str());
       }},
      {"unload", [] { Check(hsa_executable_destroy(loaded->handle)); }},
      {"add", [&] { AddToCounter(text); }},
      {"roctx", [] { Roctx<int()>("roctxRangePop"); }},
      {"push", [&] { Roctx<int(const char*)>("roctxRangePushA")(text.c_str()); }},
      {"pop", [] { Roctx<int()>("roctxRangePop")(); }},
      {"mark", [&] { Roctx<void(const char*)>("roctxMarkA")(text.c_str()); }},
      {"begin", [&] { range = Roctx<uint64_t(const char*)>("roctxRangeStartA")(text.c_str()); }},
      {"end", [&] { Roctx<void(uint64_t)>("roctxRangeStop")(range); }},
      {"sleep", [&] { std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(text))); }},
  };
  for (const std::string word : words) {
    const size_t equals = word.find('=');
    text = equals == std::string::npos ? "" : word.substr(equals + 1);
    const auto step = steps.find(word.substr(0, equals));
    step != steps.end() ? step->second() : queue->Launch(loaded->Kernel(word));
  }
}

}  // namespace
}  // namespace workload

int main(int argc, char** argv) {
  try {
    workload::Run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "workload: " << error.what() << '\n';
    return 99;
  }
}
