#pragma once

#include <hsa_ven_amd_loader.h>

#include <map>
#include <mutex>
#include <set>

#include "record/counters/runtime.h"
#include "record/sources/hsa/queues/queues.h"

namespace gpurec::hsa {

// Finds the tables of compiler counters in the loaded executables, and reads them for the drain.
// HIP loads a translation unit only when it is first used, so before the last drain those that
// have registered a shadow and are still missing are loaded too.
// Ownership: never destroyed. There is one, however often the runtime is started.
// Threads: any. Its lock is never held across a drain.
class Counters final : public counters::Runtime {
 public:
  // Null unless the run asks for counters. May throw std::bad_alloc.
  static Counters* Start(recorder::Recorder& recorder, Agents& agents, Queues& queues);

  void OnFrozen(hsa_executable_t executable);

  // Drains first, if it has counters.
  hsa_status_t Destroy(hsa_executable_t executable) noexcept;

  void OnShutDown() noexcept;
  void AtExit() noexcept;

  counters::Status Find(std::vector<counters::Table>& tables) noexcept override;
  counters::Status Copy(const counters::Table& table, counters::Address from,
                        std::span<uint8_t> to) noexcept override;
  void AwaitIdle() noexcept override;

 private:
  // The tables that have been loaded for one architecture, and the first GPU to have had one.
  struct Seen {
    std::string pci_address;
    std::set<std::string> tables;
  };

  Counters(recorder::Recorder& recorder, counters::Drain& drain)
      : recorder_(recorder), drain_(drain) {}

  void PrecedeHipAtExit();
  void LoadShadows();
  std::map<std::string, Seen> SeenSoFar();

  // The rest need the lock.
  const std::vector<counters::Table>& TablesOf(hsa_executable_t executable);
  void Describe(hsa_executable_t executable, hsa_agent_t agent, counters::Table& table) const;

  recorder::Recorder& recorder_;
  counters::Drain& drain_;
  std::atomic<Queues*> queues_ = nullptr;
  std::atomic<bool> exiting_ = false;
  std::atomic<bool> may_call_hip_ = false;  // While the exit waits for its first drain.
  std::atomic<bool> awaiting_ = false;
  std::atomic<uint64_t> launches_at_exit_ = UINT64_MAX;  // Those whose counts are all drained.
  std::mutex mutex_;
  Agents* agents_ = nullptr;  // Null while the runtime is down.
  hsa_ven_amd_loader_1_03_pfn_t loader_{};
  std::map<uint64_t, std::vector<counters::Table>> frozen_;  // By executable.
  std::map<std::string, Seen> seen_;                         // By architecture.
  uint64_t loads_ = 0;
};

}  // namespace gpurec::hsa
