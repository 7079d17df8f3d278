#include "record/sources/opencl/tracer.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace gpurec::opencl {
namespace {

using sources::Ticker;

constexpr auto kHarvestPeriod = std::chrono::milliseconds(50);

constinit std::mutex start_mutex;
constinit std::atomic<Tracer*> current = nullptr;

uint32_t Saturate(size_t value) {
  return static_cast<uint32_t>(std::min<size_t>(value, UINT32_MAX));
}

class OpenCl final : public sources::Source {
 public:
  sources::TracedStream Locate(sources::NativeStream stream) noexcept override {
    Tracer* tracer = stream.api == event::Api::kOpenCl ? Tracer::Current() : nullptr;
    if (tracer == nullptr) return {};
    std::optional<Queue> queue;
    recorder::Guarded(tracer->recorder(), [&] {
      queue = tracer->catalog().Find(static_cast<cl_command_queue>(stream.handle));
    });
    return queue ? sources::TracedStream{queue->device, queue->stream} : sources::TracedStream();
  }

  // A child makes a tracer of its own.
  void OnFork(Fork stage) noexcept override {
    if (stage == Fork::kInChild) current = nullptr;
    stage == Fork::kBefore ? start_mutex.lock() : start_mutex.unlock();
  }

  void Flush(Duration patience) noexcept override {
    if (Tracer* tracer = Tracer::Current()) tracer->Flush(patience);
  }

  // A loader keeps a layer for as long as it runs, so a session's end changes nothing.
  void Stop(End end) noexcept override {
    if (end == End::kOfProcess) Tracer::Stop();
  }
};

}  // namespace

Tracer* Tracer::Current() noexcept { return current.load(std::memory_order_acquire); }

void Tracer::Stop() noexcept {
  if (Tracer* tracer = Current()) tracer->ticker_.Stop();
}

Tracer* Tracer::Start() noexcept {
  if (Tracer* tracer = Current()) return tracer;
  recorder::Recorder* recorder = gpurec_backend_recorder(recorder::kBackendAbi);
  if (recorder == nullptr) return nullptr;

  recorder->PollSources();

  // The driver is loaded by now, so our exit handler runs before its own.
  static std::once_flag watching;
  std::call_once(watching, [&] {
    recorder->Join(sources::Lasting<OpenCl>());
    sources::FollowProcess(sources::Lasting<OpenCl>());
  });
  const std::scoped_lock lock(start_mutex);
  try {
    if (current == nullptr) current = new Tracer(*recorder);
  } catch (const std::exception&) {
    recorder->Note("OpenCL was not recorded: a thread could not be started; raise ulimit -u");
  }
  return current;
}

Tracer::Tracer(recorder::Recorder& recorder)
    : recorder_(recorder),
      catalog_(recorder),
      in_flight_(recorder),
      ticker_("gpurec-opencl", kHarvestPeriod, [this](Ticker::Tick tick) {
        Harvest(tick == Ticker::Tick::kLast ? InFlight::Events::kLeak : InFlight::Events::kRelease);
      }) {}

event::NameId Tracer::Intern(const char* literal) {
  return threads_.Get().names.Intern(recorder_, literal);
}

event::Kernel Tracer::DescribeKernel(const Queue& queue, cl_kernel kernel, cl_uint dimensions,
                                     const size_t* global, const size_t* local) {
  event::Kernel result;
  if (kernel == nullptr) return result;
  ThreadState& thread = threads_.Get();
  AskText(thread.kernel_name, next.clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
  result.name = thread.names.Intern(recorder_, kernel, thread.kernel_name.c_str());
  const auto ask = [&](cl_kernel_work_group_info what) {
    cl_ulong bytes = 0;
    const cl_int status = next.clGetKernelWorkGroupInfo(kernel, queue.device_handle, what,
                                                        sizeof(bytes), &bytes, nullptr);
    return status == CL_SUCCESS ? event::ToMaybe(bytes) : event::Maybe::kUnknown;
  };
  result.shared_bytes = ask(CL_KERNEL_LOCAL_MEM_SIZE);
  result.local_bytes = ask(CL_KERNEL_PRIVATE_MEM_SIZE);
  if (global == nullptr || dimensions > 3) return result;

  // Where the driver picks the group's size, the block stays unknown and the grid counts items.
  const auto fill = [&](cl_uint axis, uint32_t& grid, uint32_t& block) {
    const bool used = axis < dimensions;
    const size_t group = used && local != nullptr ? std::max<size_t>(local[axis], 1) : 1;
    grid = used ? Saturate((global[axis] + group - 1) / group) : 1;
    block = local != nullptr ? Saturate(group) : 0;
  };
  fill(0, result.grid_x, result.block_x);
  fill(1, result.grid_y, result.block_y);
  fill(2, result.grid_z, result.block_z);
  return result;
}

void Tracer::Flush(Duration patience) noexcept {
  // With no patience the process may be ending, and then the last tick is the one to look.
  if (patience == Duration()) return;
  const Time deadline = recorder_.clock().Now() + patience;
  for (Harvest(); !in_flight_.empty() && recorder_.clock().Now() < deadline; Harvest()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void Tracer::Harvest(InFlight::Events events) noexcept { in_flight_.Harvest(events); }

std::optional<Command> Tracer::BeginLaunch(const char* call, const Queue& queue, Work work) {
  event::Op& op = sources::OpOf(work.result);
  op.launch = event::MakeLaunchId(event::Api::kOpenCl, ++launches_);
  op.device = queue.device;
  op.stream = queue.stream;
  event::Launch launch{.id = op.launch,
                       .call = Intern(call),
                       .name = op.name,
                       .device = op.device,
                       .stream = op.stream,
                       .ops = 1 + (work.inner ? Saturate(work.inner->size()) : 0),
                       .kind = event::OpKind::kKernel,
                       .ordering = queue.ordering};
  if (const auto* transfer = std::get_if<event::Transfer>(&work.result)) {
    launch.kind = transfer->kind;
    launch.bytes = transfer->bytes;
  }
  launch.origin = recorder_.Here();
  launch.time = recorder_.clock().Now();
  const auto choice = sampler_.Choose(work.inner != nullptr, launch.ops, launch.time,
                                      recorder_.Detail(launch.time));
  launch.weight = choice.weight;
  launch.sample = choice.sample;
  if (!recorder_.Begin(launch)) {
    if (launch.ops > 1) recorder_.Lose(event::LossKind::kCallRingFull, launch.ops - 1);
    return std::nullopt;
  }
  return Command{.call_start = launch.time,
                 .ordering = queue.ordering,
                 .result = work.result,
                 .inner = std::move(work.inner),
                 .timed = choice.timed};
}

void Tracer::EndLaunch(Command command, cl_int status, const cl_event* programs_event) noexcept {
  command.call_end =
      EndCall(status, command.timed ? event::Outcome::kOk : event::Outcome::kUnsampled);
  if (status != CL_SUCCESS || !command.timed) return;
  if (programs_event != nullptr) {
    command.event = *programs_event;
    next.clRetainEvent(command.event);
  }
  recorder::Guarded(recorder_, [&] { in_flight_.Add(std::move(command)); });
}

bool Tracer::BeginCall(const char* call, cl_command_queue queue) noexcept {
  if (!recorder_.Admits()) return false;
  bool begun = false;
  recorder::Guarded(recorder_, [&] {
    event::Call event{.call = Intern(call),
                      .stream = catalog_.Find(queue).value_or(Queue()).stream,
                      .origin = recorder_.Here()};
    event.time = recorder_.clock().Now();
    begun = recorder_.Begin(event);
  });
  return begun;
}

Time Tracer::EndCall(cl_int status, event::Outcome on_success) noexcept {
  const Time now = recorder_.clock().Now();
  recorder_.End({.time = now,
                 .status = status,
                 .outcome = status == CL_SUCCESS ? on_success : event::Outcome::kFailed});
  return now;
}

}  // namespace gpurec::opencl
