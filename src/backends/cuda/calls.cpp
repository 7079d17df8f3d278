#include "backends/cuda/calls.h"

namespace gpurec::cuda {
namespace {

using event::OpKind;
using event::Outcome;

// Not the whole domain: some of its callbacks fire on every launch.
constexpr std::array kResourceCallbacks{CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                                        CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
                                        CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED};

bool IsRecorded(Role role) { return role < Role::kInstantiate; }

}  // namespace

Calls::Calls(const Cupti& cupti, const Driver& driver, recorder::Recorder& recorder,
             Devices& devices, Ledger& ledger)
    : cupti_(cupti), driver_(driver), recorder_(recorder), devices_(devices), ledger_(ledger) {
  for (const ApiEntry& entry : ApiTable()) apis_[entry.id].entry = &entry;
}

void Calls::Enable(CUpti_SubscriberHandle subscriber) const {
  for (const CUpti_CallbackId id : kResourceCallbacks) {
    cupti_.Check(cupti_.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id),
                 "watch streams and graphs");
  }
  // An older CUPTI refuses the calls that came after it, which its programs do not make.
  for (const ApiEntry& entry : ApiTable()) {
    cupti_.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, entry.id);
  }
}

void Calls::OnCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) [[unlikely]] {
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
      threads_.Get().captured = true;
    } else {
      epoch_.fetch_add(1, std::memory_order_relaxed);
    }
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
    Exit(*api.entry, call, static_cast<Begun>(*call.correlationData));
  }
}

Calls::Begun Calls::Enter(Api& api, const CUpti_CallbackData& data) {
  const ApiEntry& entry = *api.entry;
  if (!IsRecorded(entry.role)) return Begun::kNothing;
  event::NameId name = api.name.load(std::memory_order_relaxed);
  if (name == event::NameId::kNone) [[unlikely]] {
    api.name = name = recorder_.Intern(entry.name);
  }

  const Arguments arguments = entry.read(data.functionParams);
  if (const std::optional<uint32_t> ops = OpsOf(entry, arguments); ops != 0) {
    return EnterLaunch(entry, data, arguments,
                       {.call = name, .ops = ops.value_or(event::Launch::kUncounted)});
  }
  event::Call call{.call = name};
  if (arguments.stream) {
    call.stream = Locate(threads_.Get(), entry, data.context, *arguments.stream).stream;
  }
  call.time = recorder_.clock().Now();
  return recorder_.Begin(call) ? Begun::kCall : Begun::kNothing;
}

Calls::Begun Calls::EnterLaunch(const ApiEntry& entry, const CUpti_CallbackData& data,
                                const Arguments& arguments, event::Launch launch) {
  ThreadState& thread = threads_.Get();
  thread.captured = false;
  const Place& place = Locate(thread, entry, data.context, arguments.stream.value_or(nullptr));
  const auto describe = [&](OpKind kind, const char* name) {
    launch.kind = kind;
    launch.name = thread.names.Intern(recorder_, name);
  };
  switch (entry.role) {
    case Role::kKernel: describe(OpKind::kKernel, data.symbolName); break;
    case Role::kGraphLaunch: describe(OpKind::kGraph, "Graph"); break;
    case Role::kFill: describe(OpKind::kFill, "Memset"); break;
    default: describe(OpKind::kCopy, "Memcpy"); break;
  }
  launch.id = event::MakeLaunchId(event::Api::kCuda, data.correlationId);
  launch.bytes = arguments.bytes.value_or(0);
  launch.device = place.device;
  launch.stream = place.stream;
  launch.ordering = event::Ordering::kInOrder;
  launch.time = recorder_.clock().Now();
  if (recorder_.Begin(launch)) [[likely]] {
    return Begun::kLaunch;
  }

  // The operations of a graph or a batch are more than the one loss that was counted, so they stay.
  if (launch.kind == OpKind::kGraph || launch.ops != 1) return Begun::kNothing;
  ledger_.Drop(data.correlationId);
  return Begun::kDroppedLaunch;
}

void Calls::Exit(const ApiEntry& entry, const CUpti_CallbackData& data, Begun begun) {
  const CUresult status = *static_cast<const CUresult*>(data.functionReturnValue);
  if (begun == Begun::kNothing) {
    if (!IsRecorded(entry.role) && status == CUDA_SUCCESS) {
      WatchGraph(entry, entry.read(data.functionParams));
    }
    return;
  }

  Outcome outcome = status == CUDA_SUCCESS ? Outcome::kOk : Outcome::kFailed;
  if (outcome == Outcome::kOk && begun != Begun::kCall && threads_.Get().captured) {
    outcome = Outcome::kCaptured;
  }
  if (begun == Begun::kDroppedLaunch) {
    if (outcome != Outcome::kOk) ledger_.TakeDropped(data.correlationId);
    return;
  }
  recorder_.End({.time = recorder_.clock().Now(), .status = status, .outcome = outcome});
  if (begun == Begun::kLaunch && outcome == Outcome::kOk) {
    ledger_.NoteLaunch();
    if (ledger_.blind()) [[unlikely]] {
      recorder_.Lose(event::LossKind::kDriverDropped, 1);
    }
  }
}

void Calls::WatchGraph(const ApiEntry& entry, const Arguments& arguments) {
  const bool instantiated = entry.role == Role::kInstantiate;
  const std::optional<uint32_t> ops =
      instantiated ? driver_.CountOps(arguments.graph) : std::nullopt;
  CUgraphExec exec = instantiated ? *arguments.new_exec : arguments.exec;
  const std::scoped_lock lock(graphs_mutex_);
  if (ops) {
    graph_ops_[exec] = *ops;
  } else {
    graph_ops_.erase(exec);
  }
}

// How many operations the call gives the GPU, if that is known.
std::optional<uint32_t> Calls::OpsOf(const ApiEntry& entry, const Arguments& arguments) {
  if (entry.role == Role::kKernel) [[likely]] {
    return 1;
  }
  if (entry.role == Role::kWait || arguments.bytes == 0) return 0;
  if (entry.role == Role::kCopyBatch) return std::nullopt;
  if (entry.role != Role::kGraphLaunch) return 1;
  const std::scoped_lock lock(graphs_mutex_);
  const auto found = graph_ops_.find(arguments.exec);
  if (found == graph_ops_.end()) return std::nullopt;
  return found->second;
}

const Calls::Place& Calls::Locate(ThreadState& thread, const ApiEntry& entry, CUcontext context,
                                  CUstream handle) {
  if (handle == nullptr && entry.per_thread_stream) handle = CU_STREAM_PER_THREAD;
  const uint32_t epoch = epoch_.load(std::memory_order_relaxed);
  const uintptr_t key = reinterpret_cast<uintptr_t>(handle) ^ reinterpret_cast<uintptr_t>(context);
  Place& place = thread.places[(key ^ (key >> 4) ^ (key >> 10)) % thread.places.size()];
  if (place.epoch == epoch && place.context == context && place.handle == handle) [[likely]] {
    return place;
  }

  place = {};
  uint32_t ordinal = 0;
  uint32_t stream = 0;
  if (context == nullptr || cupti_.get_device_id(context, &ordinal) != CUPTI_SUCCESS) return place;
  place.device = devices_.Find(ordinal);
  const bool per_thread = handle == CU_STREAM_PER_THREAD;
  if (cupti_.get_stream_id(context, handle, uint8_t{per_thread}, &stream) == CUPTI_SUCCESS) {
    place = {context, handle, epoch, place.device, event::StreamId{stream}};
  }
  return place;
}

}  // namespace gpurec::cuda
