#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "record/sources/hsa/context.h"

namespace gpurec::hsa {

// Records the copies and fills that go through no queue of the program's. A copy keeps the
// program's own completion signal, since an engine can fire only one and passing that on would make
// the program wait for a thread. The times are read from it before the program uses it again.
// Ownership: borrows `context`.
// Threads: any, under the lock on results. Nothing throws.
class Transfers {
 public:
  struct Request {
    const char* call;
    event::OpKind kind;
    uint64_t bytes;
    hsa_agent_t source;  // Blank if there is none or it is not known, as is the next.
    hsa_agent_t destination;
  };

  enum class Change : uint8_t { kReuse, kDestruction };

  // Stands for a CPU where a call names none.
  static constexpr hsa_agent_t kHost{UINT64_MAX};

  explicit Transfers(Context& context) : context_(context) {}

  // `submit` makes the call.
  template <class Submit>
  hsa_status_t Async(const Request& request, hsa_signal_t signal, Submit submit) noexcept {
    context_.program_signals.Forget(signal);
    Before(Change::kReuse, signal);
    const std::optional<event::Transfer> transfer = Begin(request);
    if (transfer) Watch(*transfer, signal);
    const hsa_status_t status = submit();
    if (!transfer) return status;
    if (status != HSA_STATUS_SUCCESS) Unwatch(transfer->launch, signal);
    End(status);
    return status;
  }

  // For a call that returns when its work is done. The work gets the call's own times.
  template <class Submit>
  hsa_status_t Blocking(const Request& request, Submit submit) noexcept {
    std::optional<event::Transfer> transfer = Begin(request);
    const hsa_status_t status = submit();
    if (transfer) EndBlocking(*transfer, status);
    return status;
  }

  // All of a transfer that does not depend on its launch.
  event::Transfer Describe(const Request& request) const noexcept;

  // Due before anything that may overwrite a signal. One load, unless a copy is using it.
  void Before(Change change, hsa_signal_t signal) noexcept {
    if (HintFor(signal).load(std::memory_order_relaxed) != 0) [[unlikely]] {
      Settle(change, signal);
    }
  }

  // Reports the copies that have ended.
  void Harvest() noexcept;

 private:
  // The copies that one signal stands for. Each has the time of its call as its start.
  struct Watched {
    hsa_signal_value_t ends_below = 1;
    bool shared = false;  // With other work, so that the times in it may be of any.
    std::vector<event::Transfer> copies;
  };
  using Signals = std::unordered_map<uint64_t, Watched>;

  static constexpr int kHintBits = 12;

  std::atomic<uint32_t>& HintFor(hsa_signal_t signal) {
    return hints_[(signal.handle * kGoldenRatio) >> (64 - kHintBits)];
  }

  std::optional<event::Transfer> Begin(const Request& request) noexcept;
  Time End(hsa_status_t status) const noexcept;
  void EndBlocking(event::Transfer& transfer, hsa_status_t status) noexcept;
  void Watch(const event::Transfer& transfer, hsa_signal_t signal) noexcept;
  void Unwatch(event::LaunchId launch, hsa_signal_t signal) noexcept;
  void Settle(Change change, hsa_signal_t signal) noexcept;

  // These need the lock.
  static bool HasEnded(const Signals::value_type& watched);
  Signals::iterator Finish(Signals::iterator watched);
  Signals::iterator Erase(Signals::iterator watched);

  Context& context_;
  bool earlier_tool_ = !IsTheRuntimes(next.amd.hsa_amd_memory_async_copy_fn);
  Signals signals_;
  std::atomic<bool> any_ = false;
  std::array<std::atomic<uint32_t>, size_t{1} << kHintBits> hints_{};  // How many hash to each.
};

// The agent that allocated an address. Blank if none did.
hsa_agent_t OwnerOf(const void* address);

}  // namespace gpurec::hsa
