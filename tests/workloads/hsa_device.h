#pragma once

#include <fcntl.h>
#include <hsa_ext_amd.h>

#include <cstdlib>
#include <cstring>
#include <source_location>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

// Just enough of HSA for the test programs, which run on ROCr and on its stand-in alike.
namespace workload {

inline void Check(hsa_status_t status, std::source_location at = std::source_location::current()) {
  if (status == HSA_STATUS_SUCCESS) return;
  throw std::runtime_error("HSA status " + std::to_string(status) + " at " + at.file_name() + ":" +
                           std::to_string(at.line()));
}

struct HsaAgent {
  explicit HsaAgent(hsa_agent_t agent) : handle(agent) {
    const auto first_usable = [](hsa_amd_memory_pool_t one, void* out) {
      bool usable = false;
      hsa_amd_memory_pool_get_info(one, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED, &usable);
      if (usable) *static_cast<hsa_amd_memory_pool_t*>(out) = one;
      return usable ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
    };
    hsa_amd_agent_iterate_memory_pools(agent, first_usable, &pool);
  }

  static std::vector<HsaAgent> All(hsa_device_type_t wanted) {
    std::vector<hsa_agent_t> agents;
    Check(hsa_iterate_agents(
        [](hsa_agent_t agent, void* out) {
          static_cast<std::vector<hsa_agent_t>*>(out)->push_back(agent);
          return HSA_STATUS_SUCCESS;
        },
        &agents));
    std::vector<HsaAgent> found;
    for (const hsa_agent_t agent : agents) {
      hsa_device_type_t type{};
      Check(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
      if (type == wanted) found.emplace_back(agent);
    }
    return found;
  }

  // Not inlined, or GCC 12 takes the result for the address of a local.
  [[gnu::noinline]] void* Allocate(size_t bytes) const {
    void* address = nullptr;
    Check(hsa_amd_memory_pool_allocate(pool, bytes, 0, &address));
    return address;
  }

  hsa_agent_t handle;
  hsa_amd_memory_pool_t pool{};
};

struct HsaKernel {
  uint64_t object = 0;
  uint32_t private_bytes = 0;
};

struct HsaExecutable {
  HsaExecutable(hsa_agent_t gpu, const char* path) : agent(gpu) {
    hsa_code_object_reader_t reader{};
    Check(hsa_code_object_reader_create_from_file(open(path, O_RDONLY | O_CLOEXEC), &reader));
    Check(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                    nullptr, &handle));
    Check(hsa_executable_load_agent_code_object(handle, agent, reader, nullptr, nullptr));
    Check(hsa_executable_freeze(handle, nullptr));
  }

  template <class Value>
  Value Ask(const std::string& name, hsa_executable_symbol_info_t attribute) const {
    hsa_executable_symbol_t symbol{};
    Value value{};
    Check(hsa_executable_get_symbol_by_name(handle, name.c_str(), &agent, &symbol));
    Check(hsa_executable_symbol_get_info(symbol, attribute, static_cast<void*>(&value)));
    return value;
  }

  HsaKernel Kernel(const std::string& name) const {
    return {Ask<uint64_t>(name + ".kd", HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT),
            Ask<uint32_t>(name + ".kd", HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE)};
  }

  hsa_agent_t agent;
  hsa_executable_t handle{};
};

// Starts the runtime, and loads the code object that WORKLOAD_KERNELS names.
struct HsaDevice {
  HsaAgent cpu = (Check(hsa_init()), HsaAgent::All(HSA_DEVICE_TYPE_CPU).at(0));
  HsaAgent gpu = HsaAgent::All(HSA_DEVICE_TYPE_GPU).at(0);
  HsaExecutable code{gpu.handle, std::getenv("WORKLOAD_KERNELS")};
};

class HsaSignal {
 public:
  HsaSignal() { Check(hsa_signal_create(0, 0, nullptr, &handle_)); }
  HsaSignal(const HsaSignal&) = delete;
  HsaSignal& operator=(const HsaSignal&) = delete;
  ~HsaSignal() { hsa_signal_destroy(handle_); }

  hsa_signal_t handle() const { return handle_; }

  // For one more piece of work.
  hsa_signal_t Expect() const {
    hsa_signal_subtract_screlease(handle_, -1);
    return handle_;
  }

  void Wait() const {
    while (hsa_signal_wait_scacquire(handle_, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                     HSA_WAIT_STATE_BLOCKED) > 0) {
    }
    RequireFired();
  }

  void RequireFired() const {
    if (hsa_signal_load_scacquire(handle_) != 0) {
      throw std::runtime_error("a signal did not fire exactly once");
    }
  }

 private:
  hsa_signal_t handle_{};
};

class HsaQueue {
 public:
  enum class Order : uint8_t { kAfterEarlier, kAny };

  static inline int failure_code = 70;
  static void OnError(hsa_status_t /*status*/, hsa_queue_t* /*queue*/, void* code) {
    std::_Exit(*static_cast<int*>(code));
  }

  explicit HsaQueue(hsa_agent_t gpu, hsa_queue_type32_t type = HSA_QUEUE_TYPE_MULTI) {
    Check(
        hsa_queue_create(gpu, 4096, type, OnError, &failure_code, UINT32_MAX, UINT32_MAX, &queue_));
  }
  explicit HsaQueue(hsa_queue_t* adopted) : queue_(adopted) {}
  HsaQueue(const HsaQueue&) = delete;
  HsaQueue& operator=(const HsaQueue&) = delete;
  ~HsaQueue() { hsa_queue_destroy(queue_); }

  hsa_queue_t* handle() const { return queue_; }

  // Two groups of 32. It waits for Ring.
  void Write(const HsaKernel& kernel, hsa_signal_t done = {}, Order order = Order::kAfterEarlier) {
    Put(HSA_PACKET_TYPE_KERNEL_DISPATCH, order,
        {.setup = 1,
         .workgroup_size_x = 32,
         .workgroup_size_y = 1,
         .workgroup_size_z = 1,
         .grid_size_x = 64,
         .grid_size_y = 1,
         .grid_size_z = 1,
         .private_segment_size = kernel.private_bytes,
         .kernel_object = kernel.object,
         .completion_signal = done});
  }

  void Ring() const {
    hsa_signal_store_screlease(queue_->doorbell_signal, static_cast<int64_t>(last_));
  }

  void Launch(const HsaKernel& kernel, hsa_signal_t done = {}) {
    Write(kernel, done);
    Ring();
  }

  void Barrier(hsa_signal_t done) {
    Put(HSA_PACKET_TYPE_BARRIER_AND, Order::kAfterEarlier, {.completion_signal = done});
    Ring();
  }

  void Synchronize() {
    Barrier(idle_.Expect());
    idle_.Wait();
  }

  void Put(hsa_packet_type_t type, Order order, const hsa_kernel_dispatch_packet_t& packet) {
    last_ = hsa_queue_add_write_index_relaxed(queue_, 1);
    while (last_ - hsa_queue_load_read_index_scacquire(queue_) >= queue_->size) {
      std::this_thread::yield();
    }
    auto* slot =
        static_cast<hsa_kernel_dispatch_packet_t*>(queue_->base_address) + (last_ % queue_->size);
    constexpr size_t kHeader = sizeof(packet.header);
    std::memcpy(reinterpret_cast<char*>(slot) + kHeader,
                reinterpret_cast<const char*>(&packet) + kHeader, sizeof(packet) - kHeader);
    const int header = type | (int{order == Order::kAfterEarlier} << HSA_PACKET_HEADER_BARRIER) |
                       (HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE) |
                       (HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE);
    __atomic_store_n(&slot->header, static_cast<uint16_t>(header), __ATOMIC_RELEASE);
  }

 private:
  hsa_queue_t* queue_ = nullptr;
  uint64_t last_ = 0;
  HsaSignal idle_;
};

}  // namespace workload
