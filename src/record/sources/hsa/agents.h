#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "record/recorder/recorder.h"
#include "record/sources/hsa/tables.h"

namespace gpurec::hsa {

// The GPUs of one start of the runtime, and which of them owns each memory pool.
// Ownership: borrows `recorder`.
// Threads: any; a lock is taken only until a GPU is defined. May throw std::bad_alloc.
class Agents {
 public:
  struct Gpu {
    hsa_agent_t handle{};
    uint32_t ordinal = 0;
    std::string architecture;
    std::string uuid;  // Empty if it has none.
    std::string pci_address;
    std::atomic<event::DeviceId> id{};
  };

  explicit Agents(recorder::Recorder& recorder);

  const std::deque<Gpu>& gpus() const { return gpus_; }

  bool IsGpu(hsa_agent_t agent) const;

  // Defines the device when it is first used. kNone for an agent that is no GPU.
  event::DeviceId DeviceOf(hsa_agent_t agent);

  // For a pool or a region: ROCr gives the two the same handles.
  event::DeviceId DeviceOfPool(uint64_t pool);

 private:
  void Add(hsa_agent_t agent);
  event::DeviceId Define(Gpu& gpu);

  recorder::Recorder& recorder_;
  std::deque<Gpu> gpus_;
  std::map<uint64_t, hsa_agent_t> pool_owners_;
  std::mutex mutex_;
};

}  // namespace gpurec::hsa
