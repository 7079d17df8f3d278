#pragma once

#include <deque>

#include "record/sources/hsa/context.h"
#include "record/sources/hsa/queues/timer.h"

namespace gpurec::hsa {

// Records the copies and fills that go through no queue of the program's. A copy gets a completion
// signal of ours, whose handler passes the completion on to the program's.
// Ownership: borrows `context`.
// Threads: any, under a short lock. Nothing throws.
class Transfers {
 public:
  struct Request {
    const char* call;
    event::OpKind kind;
    uint64_t bytes;
    hsa_agent_t source;  // Blank if there is none or it is not known, as is the next.
    hsa_agent_t destination;
  };

  // Stands for a CPU where a call names none.
  static constexpr hsa_agent_t kHost{UINT64_MAX};

  explicit Transfers(Context& context) : context_(context) {}

  // `submit(signal)` makes the call. It is called exactly once.
  template <class Submit>
  hsa_status_t Async(const Request& request, hsa_signal_t programs, Submit submit) noexcept {
    Copy* copy = BeginAsync(request, programs);
    if (copy == nullptr) return submit(programs);
    const hsa_status_t status = submit(copy->timer.signal());
    EndAsync(*copy, status);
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

 private:
  struct Copy {
    explicit Copy(Transfers& all) : owner(all) {}

    Transfers& owner;
    Timer timer{Timer::Kind::kWithHandler};
    event::Transfer transfer;  // Its start is that of its call, until it has ended.
    hsa_signal_t programs{};
    ProgramSignals::Entry* entry = nullptr;
    Copy* next_spare = nullptr;
  };

  static bool OnFired(hsa_signal_value_t value, void* data) noexcept;

  std::optional<event::Transfer> Begin(const Request& request) noexcept;
  Time End(hsa_status_t status) const noexcept;
  void EndBlocking(event::Transfer& transfer, hsa_status_t status) noexcept;
  Copy* BeginAsync(const Request& request, hsa_signal_t programs) noexcept;
  void EndAsync(Copy& copy, hsa_status_t status) noexcept;
  Copy* Take() noexcept;
  void GiveBack(Copy& copy) noexcept;

  Context& context_;
  std::mutex mutex_;
  std::deque<Copy> all_;
  Copy* spare_ = nullptr;
};

}  // namespace gpurec::hsa
