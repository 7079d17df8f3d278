#include "record/sources/hsa/queues/queue.h"

#include <algorithm>
#include <utility>

#include "record/recorder/guest.h"

namespace gpurec::hsa {
namespace {

constexpr size_t kMostPacketsForOne = 4;
constexpr uint16_t kTypeBits = (1 << HSA_PACKET_HEADER_WIDTH_TYPE) - 1;
constexpr uint16_t kBarrierBit = 1 << HSA_PACKET_HEADER_BARRIER;
constexpr uint16_t kReleaseBits = ((1 << HSA_PACKET_HEADER_WIDTH_SCRELEASE_FENCE_SCOPE) - 1)
                                  << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

// A packet's grid counts work-items.
uint32_t Groups(uint32_t items, uint16_t group) {
  return static_cast<uint32_t>((uint64_t{items} + group - 1) / std::max<uint16_t>(group, 1));
}

bool HasClusters(const Packet& packet) {
  return (packet.cluster.header & kTypeBits) == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
         packet.cluster.format == ClusterPacket::kFormat;
}

bool LaunchesKernel(const Packet& packet) {
  return (packet.dispatch.header & kTypeBits) == HSA_PACKET_TYPE_KERNEL_DISPATCH ||
         HasClusters(packet);
}

event::Kernel ShapeOf(const Packet& whole) {
  const hsa_kernel_dispatch_packet_t& packet = whole.dispatch;
  event::Kernel kernel;
  if (HasClusters(whole)) {
    kernel.grid_x = whole.cluster.clusters_x * whole.cluster.groups_x;
    kernel.grid_y = uint32_t{whole.cluster.clusters_y} * whole.cluster.groups_y;
    kernel.grid_z = uint32_t{whole.cluster.clusters_z} * whole.cluster.groups_z;
  } else {
    kernel.grid_x = Groups(packet.grid_size_x, packet.workgroup_size_x);
    kernel.grid_y = Groups(packet.grid_size_y, packet.workgroup_size_y);
    kernel.grid_z = Groups(packet.grid_size_z, packet.workgroup_size_z);
  }
  kernel.block_x = packet.workgroup_size_x;
  kernel.block_y = packet.workgroup_size_y;
  kernel.block_z = packet.workgroup_size_z;
  kernel.shared_bytes = event::ToMaybe(packet.group_segment_size);
  kernel.local_bytes = event::ToMaybe(packet.private_segment_size);
  return kernel;
}

// The runtime does not pass a marker on, but calls it with the hardware's queue and the index of
// the packet after it.
template <void kCall(Dispatch& dispatch, const hsa_queue_t& hardware, uint64_t index)>
Packet MarkerFor(Dispatch& dispatch) {
  const auto call = [](const amd_aql_intercept_marker_t* marker, hsa_queue_t* queue,
                       uint64_t index) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    kCall(*reinterpret_cast<Dispatch*>(marker->user_data[0]), *queue, index);
  };
  return {.marker = {.header = HSA_PACKET_TYPE_VENDOR_SPECIFIC,
                     .format = AMD_AQL_FORMAT_INTERCEPT_MARKER,
                     .callback = call,
                     .user_data = {reinterpret_cast<uintptr_t>(&dispatch)}}};
}

// Scratch events name a kernel by that index, which also counts our packets and the runtime's.
void KeepIndex(Dispatch& dispatch, const hsa_queue_t& /*hardware*/, uint64_t index) {
  dispatch.hardware_index = index;
}

// Looks for our signal among the packets that have just been written. Their headers may be blank,
// but only a kernel's has a group's size where a barrier's has nothing.
void FindSignal(Dispatch& dispatch, const hsa_queue_t& hardware, uint64_t index) {
  constexpr uint64_t kMostInserted = 8;
  const auto* ring = static_cast<const hsa_kernel_dispatch_packet_t*>(hardware.base_address);
  bool on_kernel = false;
  for (uint64_t back = 1; back <= std::min(index, kMostInserted); ++back) {
    const hsa_kernel_dispatch_packet_t& packet = ring[(index - back) % hardware.size];
    if (packet.completion_signal.handle != dispatch.timer.signal().handle) continue;
    on_kernel = packet.workgroup_size_x != 0;
    break;
  }
  dispatch.timed = on_kernel ? Dispatch::Timed::kKernel : Dispatch::Timed::kOtherPacket;
}

// It does not depend on our signal, which may be armed again before the GPU looks at it.
Packet BarrierAfter(const hsa_kernel_dispatch_packet_t& packet) {
  const auto header = static_cast<uint16_t>(HSA_PACKET_TYPE_BARRIER_AND | kBarrierBit |
                                            (packet.header & kReleaseBits));
  return {.barrier = {.header = header, .completion_signal = packet.completion_signal}};
}

}  // namespace

Queue::Queue(Context& context, Transfers& transfers, hsa_agent_t agent)
    : context_(context),
      transfers_(transfers),
      agent_(agent),
      device_(context.agents.DeviceOf(agent)),
      call_(context.recorder.Intern("hsa_kernel_dispatch")) {}

// An earlier tool adds packets of its own.
void Queue::Open(uint32_t size, bool shared) {
  backlog_ = size / 4;
  shared_ = shared;
}

void Queue::Submit(std::span<const Packet> packets,
                   hsa_amd_queue_intercept_packet_writer write) noexcept {
  const recorder::KeepErrno keep_errno;
  last_rung = this;
  if (shared_) submitting_ = true;
  rewritten_.clear();
  recorder::Guarded(context_.recorder, [&] {
    rewritten_.reserve(packets.size() * kMostPacketsForOne);
    for (const Packet& packet : packets) Rewrite(packet);
    packets = rewritten_;
  });
  // In one call: if the hardware's queue is full, the runtime can put only one aside.
  write(packets.data(), packets.size());
  if (shared_) submitting_ = false;
  written_.store(written_.load(std::memory_order_relaxed) + packets.size(),
                 std::memory_order_relaxed);
  if (IsBackedUp()) was_backed_up_.store(true, std::memory_order_release);
}

bool Queue::IsBackedUp() const {
  return written_.load(std::memory_order_relaxed) >=
         finished_.load(std::memory_order_relaxed) + backlog_;
}

// While packets keep coming, the program rings. If we did too, we might take one from its thread.
// So might we if that has lost its core between a packet and the doorbell, so it is given a while.
bool Queue::NeedsDoorbell(bool has_untaken) {
  constexpr uint64_t kAsksOfPatience = 12;
  if (!has_untaken) asks_with_untaken_ = 0;
  const uint64_t written = written_;
  if (written != std::exchange(written_when_asked_, written)) return false;
  if (has_untaken && ++asks_with_untaken_ < kAsksOfPatience) return false;
  if (!was_backed_up_.exchange(false)) return false;
  if (IsBackedUp()) was_backed_up_ = true;
  return true;
}

void Queue::Rewrite(const Packet& packet) noexcept {
  const hsa_kernel_dispatch_packet_t& given = packet.dispatch;
  transfers_.Before(Transfers::Change::kReuse, given.completion_signal);
  Dispatch* dispatch = nullptr;
  if (LaunchesKernel(packet) && context_.recorder.Admits()) {
    recorder::Guarded(context_.recorder, [&] { dispatch = Record(packet); });
  }
  if (dispatch == nullptr) {
    context_.program_signals.Forget(given.completion_signal);
    rewritten_.push_back(packet);
    return;
  }
  if (given.private_segment_size != 0) {
    if (context_.has_scratch_events) {
      rewritten_.push_back(MarkerFor<KeepIndex>(*dispatch));
    } else if (!std::exchange(missed_scratch_, true)) {
      context_.recorder.Note("scratch memory was not recorded: its events need ROCm 6.1 or later");
    }
  }
  rewritten_.emplace_back(packet).dispatch.completion_signal = dispatch->timer.signal();
  // Markers are about as old as scratch events. Without them, we cannot tell whose times we get.
  if (shared_ && context_.has_scratch_events)
    rewritten_.push_back(MarkerFor<FindSignal>(*dispatch));
  if (given.completion_signal.handle != 0) rewritten_.push_back(BarrierAfter(given));
}

// Null if the packet is to go as it is.
Dispatch* Queue::Record(const Packet& whole) {
  const hsa_kernel_dispatch_packet_t& packet = whole.dispatch;
  recorder::Recorder& recorder = context_.recorder;
  const bool in_order = (packet.header & kBarrierBit) != 0;
  const uint64_t key =
      recorder::Mix(recorder::Mix(0, packet.kernel_object), context_.kernels.generation());
  event::Launch launch{
      .id = Context::NewLaunch(),
      .call = call_,
      .name = names_.Find(key, [&] { return context_.kernels.NameOf(packet.kernel_object); }),
      .device = device_,
      .stream = stream_,
      .kind = event::OpKind::kKernel,
      .ordering = in_order ? event::Ordering::kInOrder : event::Ordering::kOutOfOrder,
      .origin = recorder.Here()};
  std::optional<event::Transfer> blit;
  if (const auto request = blits_.Read(launch.name, packet.kernarg_address)) [[unlikely]] {
    blit = transfers_.Describe(*request);
    launch.name = blit->name;
    launch.kind = blit->kind;
    launch.bytes = blit->bytes;
  }
  launch.time = recorder.clock().Now();
  const auto choice =
      context_.sampler.Choose(false, 1, launch.time, context_.recorder.Detail(launch.time));
  launch.weight = choice.weight;
  launch.sample = choice.sample;
  Dispatch* dispatch = choice.timed ? dispatches_.Blank() : nullptr;
  if (!recorder.Begin(launch)) return nullptr;

  auto* programs_signal =
      context_.program_signals.Find(packet.completion_signal, ProgramSignals::IfAbsent::kAdd);
  if (packet.completion_signal.handle != 0 && programs_signal == nullptr) dispatch = nullptr;
  if (choice.timed && dispatch == nullptr && !std::exchange(told_of_limit_, true)) {
    recorder.Note(
        "some kernels are unsampled: a queue had over 131,072 in flight, or signals ran out; wait "
        "for the GPU more often, and reuse signals");
  }
  recorder.End({.time = launch.time,
                .outcome = dispatch != nullptr ? event::Outcome::kOk : event::Outcome::kUnsampled});
  if (dispatch == nullptr) return nullptr;

  if (programs_signal != nullptr) programs_signal->Note(launch.id);
  dispatch->kernel = ShapeOf(whole);
  dispatch->kernel.launch = launch.id;
  dispatch->kernel.name = launch.name;
  dispatch->kernel.device = device_;
  dispatch->kernel.stream = stream_;
  dispatch->blit = blit;
  dispatch->timed.store(shared_ ? Dispatch::Timed::kNotYetKnown : Dispatch::Timed::kKernel,
                        std::memory_order_relaxed);
  dispatch->position = written_.load(std::memory_order_relaxed);
  dispatch->launched = launch.time;
  dispatch->programs_signal = programs_signal;
  dispatch->waits_for_earlier = in_order;
  dispatches_.AddBlank();
  return dispatch;
}

void Queue::Harvest(Holds holds) {
  bool one_is_running = false;
  for (Dispatch* one = dispatches_.First(); one != nullptr; one = Dispatches::After(*one)) {
    if (one->reported) continue;
    if (one_is_running && one->waits_for_earlier) break;
    if (!one->timer.HasFired() || (submitting_ && one->timed == Dispatch::Timed::kNotYetKnown)) {
      one_is_running = true;
      continue;
    }
    const Ticks ticks = one->timer.OfDispatch(agent_);
    if (one->programs_signal != nullptr) one->programs_signal->Keep(one->kernel.launch, ticks);
    if (one->held && holds == Holds::kRespect) continue;
    Report(*one, ticks);
    one->reported = true;
    finished_.store(one->position, std::memory_order_relaxed);
  }
  dispatches_.LetGoOfReported();
}

void Queue::Report(Dispatch& dispatch, Ticks ticks) {
  if (dispatch.timed != Dispatch::Timed::kKernel) {
    ticks = {};
    if (!std::exchange(told_of_other_tool_, true)) context_.recorder.Note(Context::kTimedByAnother);
  }
  context_.timebase.Stamp(dispatch.kernel, dispatch.launched, ticks);
  if (!dispatch.blit) {
    context_.recorder.Report(dispatch.kernel);
    return;
  }
  static_cast<event::Op&>(*dispatch.blit) = static_cast<const event::Op&>(dispatch.kernel);
  context_.recorder.Report(*dispatch.blit);
}

Dispatch* Queue::WaitingAt(uint64_t hardware_index) const {
  Dispatch* found = nullptr;
  for (Dispatch* one = dispatches_.First(); one != nullptr; one = Dispatches::After(*one)) {
    const uint64_t marked = one->hardware_index;
    if (marked == Dispatch::kNoIndex) continue;
    if (marked > hardware_index) break;
    // When its queue is full, the runtime may put a packet of its own between marker and kernel.
    if (hardware_index - marked <= 1 && !one->timer.HasFired()) found = one;
  }
  return found;
}

}  // namespace gpurec::hsa
