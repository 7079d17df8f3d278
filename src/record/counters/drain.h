#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "record/counters/set.h"

namespace gpurec::counters {

// The Drain itself. It asks every runtime for its tables, works out which are one set, and writes
// each set's gains.
// Ownership: borrows `output` and the runtimes. After RunAtExit it must never be destroyed.
class ProcessDrain final : public Drain {
 public:
  static constexpr Duration kDefaultDeadline = std::chrono::seconds(5);

  explicit ProcessDrain(Output& output, Duration deadline = kDefaultDeadline)
      : output_(output), deadline_(deadline) {}

  void Add(Runtime& runtime) noexcept override;
  bool Run() noexcept override;
  void RunAtExit() noexcept override;
  bool Write(const event::InstructionGain& gain) noexcept override { return Pass(gain); }
  bool Write(const event::StallGain& gain) noexcept override { return Pass(gain); }

 private:
  // One runtime's word that a table is loaded. An address that is used again has a new one.
  using Claim = std::tuple<Runtime*, uint64_t, Address>;

  struct Way {
    Runtime* runtime;
    Table table;

    Claim claim() const { return {runtime, table.load, table.address}; }
  };

  using Found = std::map<Set::Identity, std::vector<Way>>;

  bool Pass(const Event& gain) noexcept;
  std::vector<Runtime*> Runtimes();
  void RunLocked(uint64_t epoch);
  std::vector<Way> FindWays();
  Found Group(const std::vector<Way>& ways);
  void WriteSet(std::vector<Way>& ways, uint64_t epoch);
  void Complain(const std::string& text);
  template <class Work>
  std::optional<std::string> Try(const Way& way, Work work);

  Output& output_;
  Duration deadline_;
  std::atomic<uint64_t> progress_ = 0;  // The exit waits for as long as this advances.
  std::mutex runtimes_mutex_;
  std::vector<Runtime*> runtimes_;
  std::timed_mutex running_;  // Guards the rest.
  std::map<Claim, std::shared_ptr<Set>> sets_;
  uint32_t descriptions_ = 0;
  bool whole_ = true;  // Of the latest run.
};

}  // namespace gpurec::counters
