#include "record/sources/hsa/queues/transfers.h"

#include <utility>

#include "record/recorder/guest.h"

namespace gpurec::hsa {
namespace {

using event::DeviceId;
using recorder::Guarded;

event::Memory MemoryOf(hsa_agent_t agent, DeviceId device) {
  if (device != DeviceId::kNone) return event::Memory::kDevice;
  return agent.handle != 0 ? event::Memory::kHost : event::Memory::kUnknown;
}

}  // namespace

std::optional<event::Transfer> Transfers::Begin(const Request& request) noexcept {
  recorder::Recorder& recorder = context_.recorder;
  // The runtime returns from an empty copy without touching its signal.
  if (request.bytes == 0 || !recorder.Admits()) return std::nullopt;
  DeviceId from{};
  DeviceId to{};
  Guarded(recorder, [&] {
    from = context_.agents.DeviceOf(request.source);
    to = context_.agents.DeviceOf(request.destination);
  });
  if (from == DeviceId::kNone && to == DeviceId::kNone) return std::nullopt;

  event::Transfer transfer;
  transfer.launch = Context::NewLaunch();
  transfer.device = from != DeviceId::kNone ? from : to;
  transfer.bytes = request.bytes;
  transfer.kind = request.kind;
  transfer.source = MemoryOf(request.source, from);
  transfer.destination = MemoryOf(request.destination, to);
  event::Launch launch{.id = transfer.launch,
                       .bytes = request.bytes,
                       .call = recorder.Intern(request.call),
                       .device = transfer.device,
                       .kind = request.kind,
                       .ordering = event::Ordering::kOutOfOrder,
                       .origin = recorder.Here()};
  transfer.start = launch.time = recorder.clock().Now();
  return recorder.Begin(launch) ? std::optional(transfer) : std::nullopt;
}

Time Transfers::End(hsa_status_t status) const noexcept {
  const Time now = context_.recorder.clock().Now();
  context_.recorder.End(
      {.time = now,
       .status = static_cast<int32_t>(status),
       .outcome = status == HSA_STATUS_SUCCESS ? event::Outcome::kOk : event::Outcome::kFailed});
  return now;
}

void Transfers::EndBlocking(event::Transfer& transfer, hsa_status_t status) noexcept {
  transfer.end = End(status);
  transfer.state = event::OpState::kDone;
  if (status == HSA_STATUS_SUCCESS) context_.recorder.Report(transfer);
}

Transfers::Copy* Transfers::BeginAsync(const Request& request, hsa_signal_t programs) noexcept {
  context_.program_signals.Forget(programs);
  const std::optional<event::Transfer> transfer = Begin(request);
  if (!transfer) return nullptr;
  auto* entry = context_.program_signals.Find(programs, ProgramSignals::IfAbsent::kAdd);
  Copy* copy = entry != nullptr ? Take() : nullptr;
  if (copy == nullptr) {
    context_.recorder.End({.time = transfer->start, .outcome = event::Outcome::kUnsampled});
    return nullptr;
  }
  entry->Note(transfer->launch);
  copy->transfer = *transfer;
  copy->programs = programs;
  copy->entry = entry;
  return copy;
}

void Transfers::EndAsync(Copy& copy, hsa_status_t status) noexcept {
  End(status);
  if (status != HSA_STATUS_SUCCESS) {
    GiveBack(copy);
    return;
  }
  const hsa_signal_t ours = copy.timer.signal();
  if (next.amd.hsa_amd_signal_async_handler_fn(ours, HSA_SIGNAL_CONDITION_LT, 1, OnFired, &copy) ==
      HSA_STATUS_SUCCESS) {
    return;
  }
  // The copy is under way, and no one else will pass its completion on.
  while (!copy.timer.HasFired()) {
    next.core.hsa_signal_wait_scacquire_fn(ours, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                           HSA_WAIT_STATE_BLOCKED);
  }
  OnFired(0, &copy);
}

bool Transfers::OnFired(hsa_signal_value_t /*value*/, void* data) noexcept {
  Copy& copy = *static_cast<Copy*>(data);
  Context& context = copy.owner.context_;
  Guarded(context.recorder, [&] {
    const std::scoped_lock lock(context.results);
    // The runtime calls handlers until after it has deleted its agents. It has looked at the
    // signal with no fence.
    if (context.shut_down || !copy.timer.HasFired()) return;
    const Ticks ticks = copy.timer.OfCopy();
    copy.entry->Keep(copy.transfer.launch, ticks);
    context.timebase.Observe();
    context.timebase.Stamp(copy.transfer, std::exchange(copy.transfer.start, {}), ticks);
    context.recorder.Report(copy.transfer);
  });
  const hsa_signal_t programs = copy.programs;
  copy.owner.GiveBack(copy);
  next.core.hsa_signal_subtract_screlease_fn(programs, 1);
  return false;
}

Transfers::Copy* Transfers::Take() noexcept {
  Copy* copy = nullptr;
  Guarded(context_.recorder, [&] {
    const std::scoped_lock lock(mutex_);
    copy =
        spare_ != nullptr ? std::exchange(spare_, spare_->next_spare) : &all_.emplace_back(*this);
  });
  if (copy == nullptr || copy->timer.Arm()) return copy;
  GiveBack(*copy);
  return nullptr;
}

void Transfers::GiveBack(Copy& copy) noexcept {
  const std::scoped_lock lock(mutex_);
  copy.next_spare = std::exchange(spare_, &copy);
}

}  // namespace gpurec::hsa
