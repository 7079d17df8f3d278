#include "record/sources/cuda/stamps/express.h"

namespace gpurec::cuda::stamps::express {
namespace {

// One entry point.
struct Way {
  std::atomic<hooks::Function> target = nullptr;
  uint32_t call = 0;
  event::NameId name{};
};

enum WayName : uint8_t { kPlain, kPlainPerThread, kWithConfig, kWithConfigPerThread, kWays };

alignas(64) constinit std::array<Way, kWays> ways;
constinit hooks::Hooks* the_hooks = nullptr;
constinit HookedCalls* the_calls = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local Thread* this_thread = nullptr;

template <class T>
uint64_t AsWord(T argument) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<uintptr_t>(argument);
  } else {
    return argument;
  }
}

template <WayName kWay, class... Arguments>
[[gnu::always_inline]] inline CUresult CallDriver(Arguments... arguments) {
  using Erased = void (*)();
  const auto erased = reinterpret_cast<Erased>(ways[kWay].target.load(std::memory_order_relaxed));
  return reinterpret_cast<CUresult (*)(Arguments...)>(erased)(arguments...);
}

// This and the next have the entry point's own arguments, so coming here is a jump.
template <WayName kWay, class... Arguments>
[[gnu::cold, gnu::noinline]] CUresult GoTheLongWay(Arguments... arguments) {
  const Way& way = ways[kWay];
  const hooks::Function target = way.target;  // First, as it was stored last.
  return static_cast<CUresult>(the_calls->Take(way.call, target, {AsWord(arguments)...}));
}

template <WayName kWay, class... Arguments>
[[gnu::cold, gnu::noinline]] CUresult PassUnlessResumed(Arguments... arguments) {
  return this_thread->inside || !this_thread->ticket.recorder->Admits()
             ? CallDriver<kWay>(arguments...)
             : GoTheLongWay<kWay>(arguments...);
}

[[gnu::noinline]] bool IsInItsContext(const Thread& thread) {
  CUcontext context = nullptr;
  thread.ticket.get_context(&context);
  return context == thread.ticket.context;
}

template <WayName kWay, class... Arguments>
[[gnu::always_inline]] inline CUresult Launch(const KernelLaunch& kernel, CUstream stream,
                                              Arguments... arguments) {
  if (this_thread == nullptr || this_thread->ticket.epoch != Places::Epoch()) [[unlikely]] {
    return GoTheLongWay<kWay>(arguments...);
  }
  Thread& thread = *this_thread;
  const Ticket& ticket = thread.ticket;
  if (thread.inside || !ticket.recorder->IsAdmitting())
    return PassUnlessResumed<kWay>(arguments...);
  if (ticket.get_context != nullptr) [[unlikely]] {
    if (!IsInItsContext(thread)) return GoTheLongWay<kWay>(arguments...);
  }
  if ((kWay == kPlainPerThread || kWay == kWithConfigPerThread) && stream == nullptr)
    stream = CU_STREAM_PER_THREAD;
  const Time began = ticket.recorder->clock().Now();
  Queue& queue = *ticket.queue;
  Cohort* cohort = thread.cohorts.Peek(thread.KeyOf(kernel));
  if (cohort == nullptr || stream != ticket.stream || !ticket.writer.IsValid() ||
      !thread.has_launch_ids() || thread.Draws(*cohort) ||
      queue.IsMarkDue(began, ticket.mark_period) || began - thread.returned >= ticket.long_pause) {
    return GoTheLongWay<kWay>(arguments...);
  }

  const auto describe = [&] {
    return ring::PlainLaunch{
        began,           event::MakeLaunchId(event::Api::kCuda, thread.next_launch),
        ways[kWay].name, cohort->name,
        queue.stream,    static_cast<uint16_t>(queue.device),
        cohort->id};
  };
  if (!ticket.writer.calls->OpenMade<event::CallEnd>(describe)) [[unlikely]] {
    return GoTheLongWay<kWay>(arguments...);
  }
  ++thread.next_launch;
  thread.last_kernel = cohort->name;
  thread.Count(*cohort, queue);
  queue.under_way.store(true, std::memory_order_relaxed);
  thread.inside = true;
  if (thread.Audits()) [[unlikely]] {
    thread.before_driver = ticket.recorder->clock().Now() - began;
  }

  const CUresult status = CallDriver<kWay>(arguments...);

  ticket.queue->under_way.store(false, std::memory_order_relaxed);
  const Time returned = thread.returned = ticket.recorder->clock().Now();
  if (status != CUDA_SUCCESS || returned - began >= Scratch::kShortestStall) [[unlikely]] {
    return the_calls->EndExpress(thread, began, status);
  }
  ticket.writer.calls->Close(
      event::CallEnd{.time = returned, .outcome = event::Outcome::kUnsampled});
  ticket.writer.lender->EndCall(returned);
  if (thread.Audits()) [[unlikely]] {
    ticket.controller->ChargeAudited(thread.before_driver +
                                     (ticket.recorder->clock().Now() - returned));
  }
  thread.inside = false;
  return CUDA_SUCCESS;
}

template <WayName kWay>
[[gnu::hot, gnu::aligned(64)]] CUresult LaunchPlain(CUfunction function, unsigned grid_x,
                                                    unsigned grid_y, unsigned grid_z,
                                                    unsigned block_x, unsigned block_y,
                                                    unsigned block_z, unsigned shared_bytes,
                                                    CUstream stream, void** parameters,
                                                    void** extra) {
  return Launch<kWay>(
      {function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes}, stream,
      function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, parameters,
      extra);
}

template <WayName kWay>
[[gnu::hot, gnu::aligned(64)]] CUresult LaunchWithConfig(const CUlaunchConfig* config,
                                                         CUfunction function, void** parameters,
                                                         void** extra) {
  if (config == nullptr) [[unlikely]] {
    return GoTheLongWay<kWay>(config, function, parameters, extra);
  }
  return Launch<kWay>(KernelLaunch::Of(*config, function), config->hStream, config, function,
                      parameters, extra);
}

// The first target that an entry point is seen with is the only one that comes here.
void DivertTo(Way& way, void* function, uint32_t call, event::NameId name, hooks::Function target) {
  static constinit std::mutex mutex;
  if (way.target == nullptr) {
    const std::scoped_lock lock(mutex);
    if (way.target == nullptr) {
      way.call = call;
      way.name = name;
      way.target = target;
    }
  }
  if (way.target == target) the_hooks->divert(call, target, function);
}

}  // namespace

void Open(hooks::Hooks& hooks, HookedCalls& calls) {
  the_hooks = &hooks;
  the_calls = &calls;
}

void Divert(const HookedCall& call, uint32_t index) {
  const auto divert = [&](WayName way, auto* function) {
    DivertTo(ways[way], reinterpret_cast<void*>(function), index, call.name, call.target);
  };
  switch (call.entry.id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel: divert(kPlain, LaunchPlain<kPlain>); break;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
      divert(kPlainPerThread, LaunchPlain<kPlainPerThread>);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
      divert(kWithConfig, LaunchWithConfig<kWithConfig>);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
      divert(kWithConfigPerThread, LaunchWithConfig<kWithConfigPerThread>);
      break;
    default: break;
  }
}

void Close() {
  for (const Way& way : ways) {
    if (way.target != nullptr) the_hooks->divert(way.call, way.target, nullptr);
  }
}

void Admit(Thread& thread) { this_thread = &thread; }

}  // namespace gpurec::cuda::stamps::express

gpurec::cuda::stamps::Thread::~Thread() { express::this_thread = nullptr; }
