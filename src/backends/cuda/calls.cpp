#include "backends/cuda/calls.h"

#include <utility>

namespace gpurec::cuda {
namespace {

using event::OpKind;
using event::Outcome;

// Not the whole domain: some of its callbacks fire on every launch.
constexpr std::array kResourceCallbacks{
    CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
    CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING};

// What the sampler takes a launch for if its operations cannot be counted.
constexpr uint32_t kGuessedOps = 100;

bool IsRecorded(Role role) { return role <= Role::kWait; }

// Other calls make nodes too, as copies, which must not seem to have been captured there.
bool MakesOwnNodes(Role role) { return role < Role::kGraphLaunch || role == Role::kAddNode; }

// After one of these the context is dead, and every call on it fails in the same way.
bool IsFault(CUresult status) {
  return status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_LAUNCH_TIMEOUT ||
         status == CUDA_ERROR_ASSERT || status == CUDA_ERROR_ECC_UNCORRECTABLE ||
         (status >= CUDA_ERROR_HARDWARE_STACK_ERROR && status <= CUDA_ERROR_LAUNCH_FAILED);
}

std::pair<OpKind, const char*> Describe(Role role, const char* symbol) {
  switch (role) {
    case Role::kKernel: return {OpKind::kKernel, symbol};
    case Role::kGraphLaunch: return {OpKind::kGraph, "Graph"};
    case Role::kFill: return {OpKind::kFill, "Memset"};
    default: return {OpKind::kCopy, "Memcpy"};
  }
}

}  // namespace

Calls::Calls(Parts parts) : parts_(std::move(parts)) {
  for (const ApiEntry& entry : ApiTable()) apis_[entry.id].entry = &entry;
}

void Calls::Enable(CUpti_SubscriberHandle subscriber) const {
  const Cupti& cupti = parts_.cupti;
  for (const CUpti_CallbackId id : kResourceCallbacks) {
    cupti.Check(cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id),
                "watch streams and graphs");
  }
  // An older CUPTI refuses the calls that came after it, which its programs do not make.
  for (const ApiEntry& entry : ApiTable()) {
    cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, entry.id);
  }
}

void Calls::OnCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) [[unlikely]] {
    OnResource(id, *static_cast<const CUpti_ResourceData*>(data));
    return;
  }
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= apis_.size()) return;
  Api& api = apis_[id];
  if (api.entry == nullptr) return;

  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.callbackSite == CUPTI_API_ENTER) {
    *call.correlationData = static_cast<uint64_t>(Begun::kNothing);  // In case Enter throws.
    *call.correlationData = static_cast<uint64_t>(Enter(api, call));
  } else {
    Exit(api, call, static_cast<Begun>(*call.correlationData));
  }
}

void Calls::OnResource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  ThreadState& thread = threads_.Get();
  const auto* graph = static_cast<const CUpti_GraphData*>(data.resourceDescriptor);
  switch (id) {
    case CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED:
      thread.captured = true;
      if (graph != nullptr && MakesOwnNodes(thread.role))
        parts_.graphs.AddNode(graph->node, recorder_.Here());
      break;
    case CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED:
      if (graph == nullptr) break;
      parts_.graphs.CloneNode(graph->originalNode, graph->node,
                              thread.role == Role::kInstantiate ? &thread.clones : nullptr);
      break;
    case CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING:
      if (graph != nullptr) parts_.graphs.DestroyNode(graph->node);
      break;
    case CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING:
      Places::Forget(data.resourceHandle.stream);
      break;
    case CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
      Places::Forget(nullptr);
      memory_.OnContextEnd(data.context);
      scratch_.OnContextEnd(data.context);
      break;
    default: break;
  }
}

event::NameId Calls::NameOf(Api& api) {
  const event::NameId name = api.name.load(std::memory_order_relaxed);
  return name != event::NameId::kNone ? name : api.name = recorder_.Intern(api.entry->name);
}

Calls::Begun Calls::Enter(Api& api, const CUpti_CallbackData& data) {
  const ApiEntry& entry = *api.entry;
  ThreadState& thread = threads_.Get();
  thread.role = entry.role;
  thread.captured = false;
  if (!IsRecorded(entry.role)) [[unlikely]] {
    thread.began = recorder_.clock().Now();
    if (entry.role == Role::kMemory) memory_.OnEnter(entry.id, data);
    return Begun::kNothing;
  }

  const Arguments arguments = entry.read(data.functionParams);
  const std::optional<uint32_t> ops = OpsOf(entry, arguments);
  thread.place = nullptr;
  if (ops != 0 || arguments.stream) {
    CUstream handle = arguments.stream.value_or(nullptr);
    if (handle == nullptr && entry.per_thread_stream) handle = CU_STREAM_PER_THREAD;
    thread.place = &places_.Find(thread.places, data.context, handle);
  }
  if (ops != 0) {
    return EnterLaunch(thread, data,
                       {.bytes = arguments.bytes.value_or(0),
                        .call = NameOf(api),
                        .ops = ops.value_or(event::Launch::kUncounted)});
  }
  if (!recorder_.Admits()) return Begun::kNothing;
  event::Call call{.call = NameOf(api), .origin = recorder_.Here()};
  if (thread.place != nullptr) call.stream = thread.place->stream;
  call.time = recorder_.clock().Now();
  return recorder_.Begin(call) ? Begun::kCall : Begun::kNothing;
}

Calls::Begun Calls::EnterLaunch(ThreadState& thread, const CUpti_CallbackData& data,
                                event::Launch launch) {
  parts_.ledger.Keep(data.correlationId);
  launch.time = thread.began = recorder_.clock().Now();
  if (!recorder_.Admits()) [[unlikely]] {
    thread.timing = parts_.timing.Want(false);
    if (!Timing::IsOff(thread.timing)) parts_.ledger.Drop(data.correlationId);
    return Begun::kUnrecordedLaunch;
  }

  const auto [kind, name] = Describe(thread.role, data.symbolName);
  const bool uncounted = launch.ops == event::Launch::kUncounted;
  const auto choice =
      sampler_.Choose(kind == OpKind::kGraph, uncounted ? kGuessedOps : launch.ops, launch.time);
  thread.timing = parts_.timing.Want(choice.timed);
  launch.id = event::MakeLaunchId(event::Api::kCuda, data.correlationId);
  launch.name = thread.names.Intern(recorder_, name);
  launch.device = thread.place->device;
  launch.stream = thread.place->stream;
  launch.kind = kind;
  launch.ordering = event::Ordering::kInOrder;
  launch.weight = choice.weight;
  launch.sample = choice.sample;
  launch.origin = recorder_.Here();
  if (recorder_.Begin(launch)) [[likely]] {
    return Begun::kLaunch;
  }
  // The operations of a graph or a batch are more than the one loss that was counted, so they stay.
  if (kind != OpKind::kGraph && launch.ops == 1) parts_.ledger.Drop(data.correlationId);
  return Begun::kUnrecordedLaunch;
}

void Calls::Exit(Api& api, const CUpti_CallbackData& data, Begun begun) {
  const CUresult status = *static_cast<const CUresult*>(data.functionReturnValue);
  const Time now = recorder_.clock().Now();
  ThreadState& thread = threads_.Get();
  thread.role = Role::kWait;

  Outcome outcome = Outcome::kOk;
  if (api.entry->role == Role::kMemory) [[unlikely]] {
    memory_.OnExit(api.entry->id, data, thread.captured);
  }
  if (status != CUDA_SUCCESS) [[unlikely]] {
    outcome = IsFault(status) ? Outcome::kFaulted : Outcome::kFailed;
  } else if (begun == Begun::kLaunch || begun == Begun::kUnrecordedLaunch) {
    outcome = ExitLaunch(thread, data, begun, now);
  } else {
    ExitWatched(thread, *api.entry, data);
  }

  bool recorded = begun == Begun::kCall || begun == Begun::kLaunch;
  const bool first_fault = outcome == Outcome::kFaulted && parts_.ledger.NoteFault();
  if (first_fault && !recorded) {
    recorded =
        recorder_.Begin(event::Call{.time = now, .call = NameOf(api), .origin = recorder_.Here()});
  }
  if (recorded) recorder_.End({.time = now, .status = status, .outcome = outcome});
  if (first_fault) parts_.harvest_now();  // Programs often abort on it.
}

Outcome Calls::ExitLaunch(ThreadState& thread, const CUpti_CallbackData& data, Begun begun,
                          Time now) {
  if (thread.captured) return Outcome::kCaptured;
  if (thread.place == nullptr)
    return Outcome::kOk;  // The driver made another call inside this one.
  if (now - thread.began >= Scratch::kShortestStall) [[unlikely]] {
    scratch_.Check(data.context,
                   {.start = thread.began,
                    .end = now,
                    .device = thread.place->device,
                    .stream = thread.place->stream,
                    .launch = event::MakeLaunchId(event::Api::kCuda, data.correlationId)});
  }
  Ledger& ledger = parts_.ledger;
  const bool steady = parts_.timing.state() == thread.timing;
  if (!steady || !Timing::IsOn(thread.timing)) [[unlikely]] {
    if (!steady || !Timing::IsOff(thread.timing)) ledger.Drop(data.correlationId);
    return Outcome::kUnsampled;
  }
  if (begun == Begun::kLaunch) {
    thread.place->last_timed = data.correlationId;
    ledger.NoteLaunch();
    if (ledger.blind()) [[unlikely]] {
      recorder_.Lose(event::LossKind::kDriverDropped, 1);
    }
  }
  return Outcome::kOk;
}

// For a call that succeeded and launched nothing.
void Calls::ExitWatched(ThreadState& thread, const ApiEntry& entry,
                        const CUpti_CallbackData& data) {
  const Arguments arguments = entry.read(data.functionParams);
  const auto check_scratch = [&] {
    scratch_.Check(data.context, {.start = thread.began,
                                  .end = recorder_.clock().Now(),
                                  .device = places_.DeviceOf(data.context)});
  };
  Graphs& graphs = parts_.graphs;
  switch (entry.role) {
    case Role::kWait:
      if (thread.place != nullptr &&
          (entry.id == CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize ||
           entry.id == CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize_ptsz)) {
        parts_.ledger.NoteFinished(thread.place->last_timed);
      }
      break;
    case Role::kInstantiate:
      graphs.Instantiate(*arguments.new_exec, arguments.graph, std::exchange(thread.clones, {}));
      check_scratch();
      break;
    case Role::kUpdateExec:
      graphs.Update(arguments.exec, arguments.graph, data.correlationId);
      break;
    case Role::kToggleNode: graphs.LoseCount(arguments.exec); break;
    case Role::kDestroyExec: graphs.Destroy(arguments.exec); break;
    case Role::kSetLimit: check_scratch(); break;
    case Role::kStartProfiler: recorder_.SetProfiling(true); break;
    case Role::kStopProfiler: recorder_.SetProfiling(false); break;
    default: break;
  }
}

// How many operations the call gives the GPU, if that is known.
std::optional<uint32_t> Calls::OpsOf(const ApiEntry& entry, const Arguments& arguments) const {
  if (entry.role == Role::kKernel) [[likely]] {
    return 1;
  }
  if (entry.role == Role::kWait || arguments.bytes == 0) return 0;
  if (entry.role == Role::kCopyBatch) return std::nullopt;
  return entry.role == Role::kGraphLaunch ? parts_.graphs.OpsOf(arguments.exec) : 1;
}

}  // namespace gpurec::cuda
