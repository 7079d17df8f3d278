#include "record/sources/cuda/stamps/hooked_calls.h"

#include "record/recorder/guest.h"
#include "record/sources/cuda/stamps/express.h"

namespace gpurec::cuda::stamps {
namespace {

// On a slow host, a wait for an idle GPU takes some 50 µs with its stack.
constexpr auto kQuickWait = std::chrono::microseconds(150);

bool WaitsForAContext(const ApiEntry& entry) {
  return entry.id == CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize ||
         entry.id == CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2;
}

// These come as often as launches, and return at once.
bool OnlyOrdersWork(const ApiEntry& entry) {
  return entry.role == Role::kRecordEvent ||
         entry.id == CUPTI_DRIVER_TRACE_CBID_cuStreamWaitEvent ||
         entry.id == CUPTI_DRIVER_TRACE_CBID_cuStreamWaitEvent_ptsz;
}

// In the form that MemoryCalls takes.
CUpti_CallbackData AsCallback(HookedCall& call, CUcontext context) {
  return {
      .functionParams = call.words.data(), .functionReturnValue = &call.status, .context = context};
}

}  // namespace

HookedCalls::HookedCalls(Tools& tools, Queues& queues, Cohorts& cohorts, Controller& controller)
    : tools_(tools),
      queues_(queues),
      controller_(controller),
      launches_({tools, queues, cohorts, controller, execs_, scratch_}),
      execs_(tools, queues, cohorts, controller),
      memory_(tools.driver, recorder_, tools.devices, [this](CUcontext handle) {
        const std::shared_ptr<Context> context = queues_.FindContext(handle);
        return context ? context->device : event::DeviceId::kNone;
      }) {}

int HookedCalls::Take(uint32_t index, hooks::Function target, const hooks::Words& words) {
  const Time began = tools_.Now();
  Thread* thread = nullptr;
  recorder::Guarded(recorder_, [&] { thread = &threads_.Get(); });
  const ApiEntry& entry = entries_[index];
  if (thread == nullptr || std::exchange(thread->inside, true))
    return hooks::Forward(target, words);
  event::NameId name = names_[index].load(std::memory_order_relaxed);
  if (name == event::NameId::kNone) [[unlikely]] {
    name = names_[index] = recorder_.Intern(entry.name);
  }
  HookedCall call{entry, name, target, words, *thread, began};
  try {
    if (entry.role == Role::kKernel) {
      express::Divert(call, index);
      express::Admit(*thread);
      launches_.Kernel(call);
    } else if (entry.role == Role::kGraphLaunch) {
      launches_.Replay(call);
    } else if (entry.role < Role::kGraphLaunch) {
      launches_.Transfer(call);
    } else {
      Record(call);
    }
    if (call.status != CUDA_SUCCESS) NoteFailure(call.status);
  } catch (const std::exception&) {
    recorder_.Lose(event::LossKind::kOutOfMemory, 1);
    if (!call.answered) call.Forward();
  }
  thread->inside = false;
  return call.status;
}

CUresult HookedCalls::EndExpress(Thread& thread, Time began, CUresult status) noexcept {
  const event::Launch launch{.time = began,
                             .id = event::MakeLaunchId(event::Api::kCuda, thread.next_launch - 1),
                             .kind = event::OpKind::kKernel};
  launches_.End(*thread.ticket.queue, launch, true, status, thread.returned,
                event::Outcome::kUnsampled);
  if (status != CUDA_SUCCESS) recorder::Guarded(recorder_, [&] { NoteFailure(status); });
  thread.inside = false;
  return status;
}

// Programs often abort on a fault, so what has ended is reported now.
void HookedCalls::NoteFailure(CUresult status) {
  if (OutcomeOfError(status) == event::Outcome::kFaulted && !faulted_.exchange(true))
    queues_.Reap();
}

// A call that launches nothing.
void HookedCalls::Record(HookedCall& call) {
  const bool always = IsAlwaysRecorded(call.entry.role);
  const Arguments arguments = call.Read();
  Queue* queue = always ? QueueOf(call, arguments) : nullptr;
  Before(call, arguments);
  bool recorded = always && recorder_.Admits() && Begin(call, queue, arguments);
  const Time forwarded = always ? tools_.Now() : call.began;
  const CUresult status = call.Forward();
  const Time returned = tools_.Now();

  const event::Outcome outcome =
      status == CUDA_SUCCESS ? event::Outcome::kOk : OutcomeOfError(status);
  const bool first_fault = outcome == event::Outcome::kFaulted && !faulted_;
  const bool blocked = !always && returned - call.began >= kShortestBlock && recorder_.Admits();
  if (!recorded && (first_fault || blocked)) recorded = Begin(call, nullptr, {});
  if (recorded) recorder_.End({.time = returned, .status = status, .outcome = outcome});
  if (recorded || call.entry.role == Role::kWait) call.thread.returned = returned;
  After(call, arguments, queue);
  // Making a twin is charged as setting up.
  if (recorded && call.entry.role != Role::kInstantiate) {
    controller_.ChargeLogging((forwarded - call.began) + (tools_.Now() - returned));
  }
}

// That of its stream, or for a wait for the current context, that of the default one.
Queue* HookedCalls::QueueOf(HookedCall& call, const Arguments& arguments) {
  if (!arguments.stream && !WaitsForAContext(call.entry)) return nullptr;
  CUcontext current = tools_.CurrentContext();
  if (call.entry.id == CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2) {
    if (auto* named = call.Argument<CUcontext>(0); named != nullptr && named != current)
      return nullptr;
  }
  Queue& queue =
      queues_.Find(call.thread.queues, current, call.StreamOr(arguments.stream.value_or(nullptr)));
  return queue.context ? &queue : nullptr;
}

// A wait that finds the GPU idle delays nothing, while its stack does. If logging takes most of the
// budget, only some of a series of those get theirs.
bool HookedCalls::WantsAStack(const HookedCall& call) const {
  constexpr int kOneIn = 16;
  if (OnlyOrdersWork(call.entry)) return false;
  return call.entry.role != Role::kWait || call.thread.quick_waits % kOneIn == 0 ||
         !controller_.is_tight();
}

bool HookedCalls::Begin(const HookedCall& call, const Queue* queue, const Arguments& arguments) {
  event::Call record{
      .time = call.began, .call = call.name, .event = reinterpret_cast<uintptr_t>(arguments.event)};
  if (WantsAStack(call)) record.origin = recorder_.Here();
  if (queue != nullptr && arguments.stream) record.stream = queue->stream;
  if (queue != nullptr && !arguments.stream && queue->context->alone) record.device = queue->device;
  return recorder_.Begin(record);
}

void HookedCalls::Before(HookedCall& call, const Arguments& arguments) {
  switch (call.entry.role) {
    case Role::kMemory: memory_.OnEnter(call.entry.id, AsCallback(call, nullptr)); break;
    case Role::kUpdateExec:
    case Role::kUpdateChild:
    case Role::kUpdateNode:
    case Role::kToggleNode: execs_.Update(arguments.exec); break;
    case Role::kDestroyExec: execs_.Destroy(arguments.exec); break;
    case Role::kBeginCapture: launches_.CountCapture(1); break;
    default:
      if (call.entry.id == CUPTI_DRIVER_TRACE_CBID_cuGraphDestroy)
        execs_.DestroyGraph(call.Argument<CUgraph>(0));
      if (call.entry.id == CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2)
        queues_.EndStream(call.Argument<CUstream>(0));
      break;
  }
}

void HookedCalls::After(HookedCall& call, const Arguments& arguments, Queue* queue) {
  const Role role = call.entry.role;
  if (role == Role::kMemory) {
    EndEarlierContext();
    memory_.OnExit(call.entry.id, AsCallback(call, tools_.CurrentContext()),
                   arguments.stream && launches_.IsCapturing(call.StreamOr(*arguments.stream)),
                   queue != nullptr ? queue->device : event::DeviceId::kNone);
  }
  const bool ok = call.status == CUDA_SUCCESS;
  const bool capture_ended =
      role == Role::kEndCapture && (ok || call.status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                                    call.status == CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  if (capture_ended || (role == Role::kBeginCapture && !ok)) launches_.CountCapture(-1);
  if (!ok) return;

  if (role == Role::kInstantiate) execs_.Instantiate(*arguments.new_exec, arguments.graph);
  switch (role) {
    case Role::kWait: AfterWait(call, queue); break;
    case Role::kInstantiate:
    case Role::kSetLimit:
      if (const std::shared_ptr<Context> context = queues_.FindContext(tools_.CurrentContext())) {
        scratch_.Check(context->handle,
                       {.start = call.began, .end = tools_.Now(), .device = context->device});
      }
      break;
    case Role::kStartProfiler: recorder_.SetProfiling(true); break;
    case Role::kStopProfiler: recorder_.SetProfiling(false); break;
    default: FollowLifetimes(call); break;
  }
}

// It has done what a mark would.
void HookedCalls::AfterWait(HookedCall& call, Queue* queue) {
  if (OnlyOrdersWork(call.entry)) return;
  Thread& thread = call.thread;
  const bool quick = thread.returned - call.began < kQuickWait;
  thread.quick_waits = quick ? static_cast<uint8_t>(thread.quick_waits + 1) : uint8_t{0};
  if (!quick) controller_.NoteWait(thread.returned - call.began);
  memory_.AfterWait();
  if (queue == nullptr) return;
  if (WaitsForAStream(call.entry)) queue->NoteMarked(thread.returned);
  if (!WaitsForAContext(call.entry)) return;
  for (const auto& [handles, each] : thread.queues.all) {
    if (each && each->context == queue->context) each->NoteMarked(thread.returned);
  }
}

void HookedCalls::FollowLifetimes(const HookedCall& call) {
  switch (call.entry.id) {
    case CUPTI_DRIVER_TRACE_CBID_cuModuleUnload:
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryUnload: launches_.ForgetKernels(); break;
    case CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRetain:
      queues_.NoteContext(*call.Argument<CUcontext*>(0));
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuCtxCreate_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuCtxCreate_v3:
    case CUPTI_DRIVER_TRACE_CBID_cuCtxCreate_v4: {
      queues_.NoteContext(*call.Argument<CUcontext*>(0));
      const std::scoped_lock lock(mutex_);
      created_.insert(*call.Argument<CUcontext*>(0));
      break;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy_v2: {
      const std::scoped_lock lock(mutex_);
      created_.erase(call.Argument<CUcontext>(0));
      EndContexts(
          [&](const Context& context) { return context.handle == call.Argument<CUcontext>(0); });
      break;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease:
    case CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease_v2: {
      unsigned flags = 0;
      int active = 1;
      tools_.api.get_primary_state(call.Argument<CUdevice>(0), &flags, &active);
      if (active != 0) break;
      [[fallthrough]];
    }
    case CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset:
    case CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset_v2: {
      const std::scoped_lock lock(mutex_);
      EndContexts([&](const Context& context) {
        return context.ordinal == call.Argument<uint32_t>(0) && !created_.contains(context.handle);
      });
      break;
    }
    default: break;
  }
}

// A context can also end by ways that have no entry point, and its handle then comes back.
void HookedCalls::EndEarlierContext() {
  const std::shared_ptr<Context> now = queues_.FindContext(tools_.CurrentContext());
  if (!now || now->met.exchange(true)) return;
  EndContexts([&](const Context& context) {
    return context.handle == now->handle && &context != now.get();
  });
}

void HookedCalls::EndContexts(const std::function<bool(const Context&)>& ends) {
  launches_.ForgetKernels();
  for (const std::shared_ptr<Context>& context : queues_.EndContexts(ends)) {
    execs_.EndContext(*context);
    memory_.OnContextEnd(context->handle);
    scratch_.OnContextEnd(context->handle);
  }
}

}  // namespace gpurec::cuda::stamps
