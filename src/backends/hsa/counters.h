#pragma once

#include <hsa_ven_amd_loader.h>

#include <map>
#include <mutex>

#include "backends/hsa/queues.h"
#include "counters/runtime.h"

namespace gpurec::hsa {

// Finds the tables of compiler counters in the loaded executables, and reads them for the drain.
// Ownership: never destroyed. There is one, however often the runtime is started.
// Threads: any. Its lock is never held across a drain.
class Counters final : public counters::Runtime {
 public:
  // Null unless the run asks for counters. May throw std::bad_alloc.
  static Counters* Start(recorder::Recorder& recorder, Agents& agents, Queues& queues);

  // HIP freezes the code object of each translation unit that has registered with it.
  void OnFrozen(hsa_executable_t executable);

  // Drains first, if it has counters.
  hsa_status_t Destroy(hsa_executable_t executable) noexcept;

  void OnShutDown() noexcept;
  void AtExit() noexcept { drain_.RunAtExit(); }

  counters::Status Find(std::vector<counters::Table>& tables) noexcept override;
  counters::Status Copy(const counters::Table& table, counters::Address from,
                        std::span<uint8_t> to) noexcept override;
  void AwaitIdle() noexcept override;

 private:
  explicit Counters(counters::Drain& drain) : drain_(drain) {}

  // The rest need the lock.
  const std::vector<counters::Table>& TablesOf(hsa_executable_t executable);
  void Describe(hsa_executable_t executable, hsa_agent_t agent, counters::Table& table) const;

  counters::Drain& drain_;
  std::atomic<Queues*> queues_ = nullptr;
  std::mutex mutex_;
  Agents* agents_ = nullptr;  // Null while the runtime is down.
  hsa_ven_amd_loader_1_03_pfn_t loader_{};
  std::map<uint64_t, std::vector<counters::Table>> frozen_;  // By executable.
  uint64_t loads_ = 0;
};

}  // namespace gpurec::hsa
