#include "record/sources/rocprofiler/calls.h"

#include <thread>

#include "record/recorder/guest.h"

namespace gpurec::rocprofiler {
namespace {

using event::OpKind;
using event::Outcome;

// A watched call that takes this long has blocked the host.
constexpr auto kShortestBlock = std::chrono::microseconds(100);

constexpr auto kLongestWaitForCopies = std::chrono::seconds(1);

// What the sampler takes a graph for.
constexpr uint32_t kGuessedOps = 100;

event::Memory MemoryOf(const Hip& hip, const Arguments::End& end) {
  if (end.memory == event::Memory::kDevice) return end.memory;
  const event::Memory found = hip.MemoryAt(end.address);
  return found != event::Memory::kUnknown ? found : end.memory;
}

}  // namespace

Calls::Calls(const Sdk& sdk, Parts parts) : parts_(parts) {
  const char* name = nullptr;
  while (sdk.name_operation(ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API,
                            static_cast<rocprofiler_tracing_operation_t>(apis_.size()), &name,
                            nullptr) == ROCPROFILER_STATUS_SUCCESS) {
    Api& api = apis_.emplace_back();
    api.entry = DescribeCall(name);
    api.per_thread_stream = api.entry.name != name;
  }
}

std::vector<rocprofiler_tracing_operation_t> Calls::Operations() const {
  std::vector<rocprofiler_tracing_operation_t> wanted;
  for (rocprofiler_tracing_operation_t number = 0; const Api& api : apis_) {
    if (api.entry.role != Role::kIgnored) wanted.push_back(number);
    ++number;
  }
  return wanted;
}

void Calls::OnCallback(const rocprofiler_callback_tracing_record_t& record, uint64_t& ours) {
  const auto& data =
      *static_cast<const rocprofiler_callback_tracing_hip_api_data_t*>(record.payload);
  ThreadState& thread = threads_.Get();
  if (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER) {
    // A call inside another is some tool's question, or a part of the outer one.
    const auto number = static_cast<size_t>(record.operation);
    ours = 0;
    if (thread.api != nullptr || number >= apis_.size()) return;
    thread.api = &apis_[number];
    thread.began = recorder_.clock().Now();
    ours = 1;
    if (Runtime* runtime = StartRuntime()) Enter(thread, *runtime, data.args);
  } else if (ours != 0) {
    if (Runtime* runtime = runtime_)
      recorder::Guarded(recorder_,
                        [&] { Exit(thread, *runtime, ResultOf(data).hipError_t_retval); });
    static_cast<OpenCall&>(thread) = {};
  }
}

// Null if HIP is not ours to record.
Calls::Runtime* Calls::StartRuntime() {
  if (Runtime* runtime = runtime_) [[likely]] {
    return runtime;
  }
  std::call_once(runtime_once_, [this] {
    try {
      auto runtime = std::make_unique<Runtime>(recorder_, parts_.places);
      // HIP's first call is what starts ROCr. If that passes rocprofiler-sdk by, the HSA source has
      // the work.
      if (runtime->hip.CurrentDevice() && parts_.has_rocr) runtime_ = runtime.release();
    } catch (const Error& error) {
      recorder_.Note(std::string("HIP's calls were not recorded: ") + error.what() +
                     "; use the HIP that comes with this rocprofiler-sdk");
    }
  });
  return runtime_;
}

event::NameId Calls::NameOf(Api& api) {
  const event::NameId name = api.name.load(std::memory_order_relaxed);
  return name != event::NameId::kNone ? name : api.name = recorder_.Intern(api.entry.name);
}

void Calls::Enter(ThreadState& thread, Runtime& runtime,
                  const rocprofiler_hip_api_args_t& arguments) {
  const ApiEntry& entry = thread.api->entry;
  Arguments& given = thread.given;
  if (entry.read != nullptr) given = entry.read(arguments);
  // Here, since another thread may be given the same handle before this call has returned.
  if (entry.role == Role::kDestroyStream) parts_.places.Forget(given.stream.value_or(nullptr));
  if (entry.role == Role::kDestroyExec) {
    const std::scoped_lock lock(graphs_mutex_);
    graphs_.erase(given.exec);
  }
  if (entry.role == Role::kHostFunction &&
      given.node.value_or(hipGraphNodeTypeHost) == hipGraphNodeTypeHost)
    BeforeHostFunction();
  if (!IsAlwaysRecorded(entry.role)) return;

  if (thread.api->per_thread_stream && given.stream.value_or(nullptr) == nullptr)
    given.stream = hipStreamPerThread;
  if (given.stream || entry.role <= Role::kAllocateInOrder || entry.role == Role::kReset)
    thread.place = parts_.places.Find(runtime.hip, thread.places, given.stream.value_or(nullptr));
  thread.launching = IsLaunch(entry.role) && given.bytes != 0;
  if (!thread.launching) runtime.memory.OnEnter(entry.role, given);
  thread.kept = recorder_.Admits();
  if (thread.launching) {
    if (thread.kept) {
      Describe(thread, runtime.hip);
      Choose(thread);
      if (entry.role != Role::kGraphLaunch) BeginLaunch(thread, NameOf(*thread.api), 1);
    }
    thread.timing = parts_.timing.Want(thread.kept);
  } else if (thread.kept) {
    thread.recorded = recorder_.Begin(
        event::Call{.time = thread.began,
                    .call = NameOf(*thread.api),
                    .stream = given.stream ? thread.place.stream : event::StreamId(),
                    .origin = recorder_.Here(),
                    .event = reinterpret_cast<uintptr_t>(given.event)});
  }
}

// rocprofiler-sdk tells the program that a copy it times has ended from the one thread on which HIP
// also runs host functions. One that waited for the program would then wait for ever.
void Calls::BeforeHostFunction() {
  std::call_once(host_function_once_, [this] {
    parts_.timing.StopTimingCopies();
    const Time deadline = recorder_.clock().Now() + kLongestWaitForCopies;
    while (parts_.work.HasCopies() && recorder_.clock().Now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
}

void Calls::Describe(ThreadState& thread, const Hip& hip) {
  event::Transfer& op = thread.order.op;
  op.bytes = thread.given.bytes.value_or(0);
  switch (thread.api->entry.role) {
    case Role::kKernel:
      op.kind = OpKind::kKernel;
      op.name = NameOfKernel(thread, hip);
      break;
    case Role::kGraphLaunch:
      op.kind = OpKind::kGraph;
      op.name = recorder_.Intern("Graph");
      op.graph = NumberOfGraph(thread.given.exec);
      break;
    case Role::kFill:
      op.kind = OpKind::kFill;
      op.destination = MemoryOf(hip, thread.given.to);
      op.name = recorder_.Intern("Memset");
      break;
    default:
      op.kind = OpKind::kCopy;
      op.source = MemoryOf(hip, thread.given.from);
      op.destination = MemoryOf(hip, thread.given.to);
      op.name = NameOfCopy(recorder_, op.source, op.destination);
      break;
  }
}

event::NameId Calls::NameOfKernel(ThreadState& thread, const Hip& hip) {
  if (const uint64_t generation = parts_.kernels.generation(); thread.generation != generation) {
    thread.names.clear();
    thread.generation = generation;
  }
  const Arguments& given = thread.given;
  event::NameId& name = thread.names[given.stub != nullptr ? given.stub : given.function];
  if (name == event::NameId::kNone) [[unlikely]] {
    const char* text =
        given.stub != nullptr ? hip.NameOfStub(given.stub) : hip.NameOf(given.function);
    name = recorder_.Intern(text != nullptr ? text : "unknown kernel");
  }
  return name;
}

uint32_t Calls::NumberOfGraph(hipGraphExec_t exec) {
  const std::scoped_lock lock(graphs_mutex_);
  uint32_t& number = graphs_[exec];
  if (number == 0) number = ++last_graph_;
  return number;
}

void Calls::Choose(OpenCall& call) {
  const bool is_graph = call.order.op.kind == OpKind::kGraph;
  call.choice = sampler_.Choose(is_graph, is_graph ? kGuessedOps : 1, call.began,
                                recorder_.Detail(call.began));
  call.kept = call.choice.timed;
  call.order.serial = ++orders_;
  call.order.op.launch = event::MakeLaunchId(event::Api::kHsa, call.order.serial);
  call.order.op.origin = recorder_.Here();
}

void Calls::BeginLaunch(OpenCall& call, event::NameId name, uint32_t ops) {
  const event::Transfer& op = call.order.op;
  const auto ordering = call.api != nullptr ? event::Ordering::kInOrder : event::Ordering::kUnknown;
  call.recorded = recorder_.Begin(event::Launch{.time = call.began,
                                                .id = op.launch,
                                                .bytes = op.bytes,
                                                .call = name,
                                                .name = op.name,
                                                .device = call.place.device,
                                                .stream = call.place.stream,
                                                .ops = ops,
                                                .kind = op.kind,
                                                .ordering = ordering,
                                                .weight = call.choice.weight,
                                                .sample = call.choice.sample,
                                                .origin = op.origin});
  // The operations of a graph are more than the one loss that was counted, so they stay.
  if (!call.recorded && op.kind != OpKind::kGraph) call.kept = false;
}

uint64_t Calls::Tag(bool is_kernel) {
  ThreadState& thread = threads_.Get();
  if (thread.api == nullptr || runtime_ == nullptr) return TagForeign(is_kernel);
  Order& order = thread.order;
  if (!thread.kept) return 0;
  if (order.serial == 0) {  // HIP's own work, in a call that launches none.
    if (!recorder_.Admits()) return 0;
    order.serial = ++orders_;
    order.op.origin = recorder_.Here();
  }
  if (order.pieces == Order::kMaxPieces) {
    recorder_.Lose(event::LossKind::kDriverDropped, 1);
    return 0;
  }
  ++order.pieces;
  if (is_kernel) order.last_kernel = order.pieces;
  return order.Tag();
}

// For a program that uses ROCr with no HIP. Only the record will say what ran, and where.
uint64_t Calls::TagForeign(bool is_kernel) {
  if (!recorder_.Admits()) return 0;
  OpenCall call{.place = {.device = parts_.places.OnlyDevice()}, .began = recorder_.clock().Now()};
  Order& order = call.order;
  order.op.kind = is_kernel ? OpKind::kKernel : OpKind::kCopy;
  order.op.name = recorder_.Intern(is_kernel ? "unknown kernel" : "Memcpy");
  Choose(call);
  BeginLaunch(call,
              recorder_.Intern(is_kernel ? "hsa_kernel_dispatch" : "hsa_amd_memory_async_copy"), 1);
  if (call.recorded)
    recorder_.End({.time = call.began, .outcome = call.kept ? Outcome::kOk : Outcome::kUnsampled});
  if (!call.kept) return 0;
  if (!is_kernel) order.op.kind = OpKind::kUnknown;  // So that the record describes it.
  order.pieces = order.last_kernel = 1;
  order.launched = call.began;
  order.op.device = call.place.device;
  parts_.work.Expect(order);
  return order.Tag();
}

void Calls::Exit(ThreadState& thread, Runtime& runtime, hipError_t status) {
  const Time now = recorder_.clock().Now();
  const Role role = thread.api->entry.role;
  Order& order = thread.order;
  const bool captured = status == hipSuccess && order.pieces == 0 && captures_ > 0 &&
                        (thread.launching || role == Role::kAllocateInOrder) &&
                        runtime.hip.IsCapturing(thread.given.stream.value_or(nullptr));
  if (order.pieces > 0 && thread.place.device == event::DeviceId::kNone)
    thread.place.device = parts_.places.Find(runtime.hip, thread.places, nullptr).device;
  order.launched = thread.began;
  order.op.device = thread.place.device;
  order.op.stream = thread.place.stream;

  // Only now is it known what HIP makes of a graph's nodes. With no count, a replay that hangs
  // halfway would seem to have ended.
  if (order.op.kind == OpKind::kGraph) {
    BeginLaunch(thread, NameOf(*thread.api),
                thread.kept ? std::max(order.pieces, 1U) : event::Launch::kUncounted);
  }

  Outcome outcome = OutcomeOf(status);
  if (!thread.launching) {
    captured ? runtime.memory.OnCaptured(thread.given)
             : runtime.memory.OnExit(role, thread.given, thread.place, status);
    FollowState(thread, status);
  } else if (outcome == Outcome::kOk) {
    outcome = captured ? Outcome::kCaptured : EndLaunch(thread);
  }
  if (order.pieces > 0) {
    if (outcome != Outcome::kOk) {  // What HIP did before it failed.
      order.op.kind = OpKind::kUnknown;
      order.op.launch = {};
    }
    parts_.work.Expect(order);
  }

  const bool first_fault = outcome == Outcome::kFaulted && !faulted_.exchange(true);
  const bool blocked =
      !IsAlwaysRecorded(role) && now - thread.began >= kShortestBlock && recorder_.Admits();
  if ((first_fault || blocked) && !thread.recorded) [[unlikely]] {
    thread.recorded = recorder_.Begin(
        event::Call{.time = thread.began, .call = NameOf(*thread.api), .origin = recorder_.Here()});
  }
  if (thread.recorded) recorder_.End({.time = now, .status = status, .outcome = outcome});
}

Outcome Calls::EndLaunch(OpenCall& call) {
  const Order& order = call.order;
  if (!call.kept) return Outcome::kUnsampled;
  // Another thread switched timing off meanwhile, so there may be pieces that we never saw.
  if (parts_.timing.state() != call.timing) {
    call.order.wanted = false;
    return Outcome::kUnsampled;
  }
  const bool is_kernel = order.op.kind == OpKind::kKernel;
  const bool may_lack_copies =
      order.op.kind == OpKind::kGraph || (order.op.kind == OpKind::kCopy && order.pieces == 0);
  if (may_lack_copies && !parts_.timing.times_copies() && !told_of_copies_.exchange(true)) {
    recorder_.Note(
        "since the program's first host function, transfers by the copy engines are untimed, and "
        "missing from graphs: rocprofiler-sdk could deadlock it by timing them; to get their "
        "times, set GPUREC_ROCM=hsa");
  }
  if ((is_kernel ? order.last_kernel : order.pieces) > 0) return Outcome::kOk;

  // Or else HIP did it on the CPU, or had nothing to do.
  event::Transfer untimed = order.op;
  untimed.state = event::OpState::kUntimed;
  is_kernel ? recorder_.Report(event::Kernel{untimed}) : recorder_.Report(untimed);
  return Outcome::kOk;
}

void Calls::FollowState(ThreadState& thread, hipError_t status) {
  const Role role = thread.api->entry.role;
  if (role == Role::kSetDevice) thread.places.current.reset();
  if (role == Role::kBeginCapture && status == hipSuccess) ++captures_;
  if (role == Role::kEndCapture && status == hipSuccess) --captures_;
}

Place Calls::Locate(hipStream_t stream) {
  Runtime* runtime = runtime_;
  if (runtime == nullptr) return {};
  return parts_.places.Find(runtime->hip, threads_.Get().places, stream);
}

}  // namespace gpurec::rocprofiler
