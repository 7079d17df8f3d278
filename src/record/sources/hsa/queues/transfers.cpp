#include "record/sources/hsa/queues/transfers.h"

#include <utility>

#include "record/recorder/guest.h"

namespace gpurec::hsa {
namespace {

using event::DeviceId;
using recorder::Guarded;

const char* NameOf(const event::Transfer& transfer) {
  using event::Memory;
  if (transfer.kind == event::OpKind::kFill) return "Memset";
  if (transfer.source == Memory::kUnknown || transfer.destination == Memory::kUnknown) {
    return "Memcpy";
  }
  const bool to_device = transfer.destination == Memory::kDevice;
  if (transfer.source == Memory::kDevice) return to_device ? "Memcpy DtoD" : "Memcpy DtoH";
  return to_device ? "Memcpy HtoD" : "Memcpy HtoH";
}

}  // namespace

hsa_agent_t OwnerOf(const void* address) {
  hsa_amd_pointer_info_t info{.size = sizeof(info)};
  next.amd.hsa_amd_pointer_info_fn(address, &info, nullptr, nullptr, nullptr);
  if (info.type == HSA_EXT_POINTER_TYPE_LOCKED) return Transfers::kHost;
  return info.type == HSA_EXT_POINTER_TYPE_HSA ? info.agentOwner : hsa_agent_t();
}

event::Transfer Transfers::Describe(const Request& request) const noexcept {
  const auto memory_of = [&](hsa_agent_t agent) {
    if (context_.agents.IsGpu(agent)) return event::Memory::kDevice;
    return agent.handle != 0 ? event::Memory::kHost : event::Memory::kUnknown;
  };
  event::Transfer transfer;
  transfer.bytes = request.bytes;
  transfer.kind = request.kind;
  transfer.source = memory_of(request.source);
  transfer.destination = memory_of(request.destination);
  transfer.name = context_.recorder.Intern(NameOf(transfer));
  return transfer;
}

std::optional<event::Transfer> Transfers::Begin(const Request& request) noexcept {
  recorder::Recorder& recorder = context_.recorder;
  // The runtime returns from an empty copy without touching its signal.
  if (request.bytes == 0 || !recorder.Admits()) return std::nullopt;
  DeviceId device{};
  Guarded(recorder, [&] {
    const DeviceId from = context_.agents.DeviceOf(request.source);
    const DeviceId to = context_.agents.DeviceOf(request.destination);
    device = from != DeviceId::kNone ? from : to;
  });
  if (device == DeviceId::kNone) return std::nullopt;

  event::Transfer transfer = Describe(request);
  transfer.launch = Context::NewLaunch();
  transfer.device = device;
  event::Launch launch{.id = transfer.launch,
                       .bytes = request.bytes,
                       .call = recorder.Intern(request.call),
                       .name = transfer.name,
                       .device = device,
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

// Before the copy is submitted, since from then on another thread may destroy its signal.
void Transfers::Watch(const event::Transfer& transfer, hsa_signal_t signal) noexcept {
  if (signal.handle == 0) return;  // The runtime refuses that.
  const hsa_signal_value_t value = next.core.hsa_signal_load_scacquire_fn(signal);
  Guarded(context_.recorder, [&] {
    const std::scoped_lock lock(context_.results);
    const auto [watched, added] = signals_.try_emplace(
        signal.handle, Watched{std::min<hsa_signal_value_t>(value, 1), value > 1, {}});
    if (added) ++HintFor(signal);
    any_ = true;
    watched->second.copies.push_back(transfer);
  });
}

void Transfers::Unwatch(event::LaunchId launch, hsa_signal_t signal) noexcept {
  const std::scoped_lock lock(context_.results);
  const auto watched = signals_.find(signal.handle);
  if (watched == signals_.end()) return;
  std::erase_if(watched->second.copies, [&](const auto& copy) { return copy.launch == launch; });
  if (watched->second.copies.empty()) Erase(watched);
}

void Transfers::Settle(Change change, hsa_signal_t signal) noexcept {
  Guarded(context_.recorder, [&] {
    const std::scoped_lock lock(context_.results);
    const auto watched = signals_.find(signal.handle);
    if (watched == signals_.end() || context_.shut_down) return;
    const bool ended = HasEnded(*watched);
    watched->second.shared |= !ended;
    if (ended || change == Change::kDestruction) Finish(watched);
  });
}

void Transfers::Harvest() noexcept {
  if (!any_) return;
  Guarded(context_.recorder, [&] {
    const std::scoped_lock lock(context_.results);
    if (context_.shut_down) return;
    for (auto watched = signals_.begin(); watched != signals_.end();) {
      watched = HasEnded(*watched) ? Finish(watched) : std::next(watched);
    }
  });
}

bool Transfers::HasEnded(const Signals::value_type& watched) {
  return next.core.hsa_signal_load_scacquire_fn({watched.first}) < watched.second.ends_below;
}

Transfers::Signals::iterator Transfers::Finish(Signals::iterator watched) {
  const hsa_signal_t signal{watched->first};
  const Watched ended = std::move(watched->second);
  const auto following = Erase(watched);  // Whatever is thrown, the signal is not read again.

  hsa_amd_profiling_async_copy_time_t time{};
  if (ended.shared) {
    context_.recorder.Note(
        "some copies are untimed: each shared its completion signal with other work, as the rows "
        "of an unaligned hipMemcpy2D do, and a signal holds only one pair of times");
  } else {
    next.amd.hsa_amd_profiling_get_async_copy_time_fn(signal, &time);
  }
  context_.timebase.Observe();
  for (event::Transfer copy : ended.copies) {
    const Time launched = std::exchange(copy.start, {});
    // If that tool timed it with a signal of its own, this one has the times of an earlier copy.
    context_.timebase.Stamp(copy, launched, {time.start, time.end},
                            earlier_tool_ ? Duration() : Timebase::kMostSkew);
    if (earlier_tool_ && !ended.shared && copy.state == event::OpState::kUntimed) {
      context_.recorder.Note(Context::kTimedByAnother);
    }
    context_.recorder.Report(copy);
  }
  return following;
}

Transfers::Signals::iterator Transfers::Erase(Signals::iterator watched) {
  --HintFor({watched->first});
  any_ = signals_.size() > 1;
  return signals_.erase(watched);
}

}  // namespace gpurec::hsa
