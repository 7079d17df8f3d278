#include "record/sources/cuda/stamps/queues.h"

#include <algorithm>
#include <ranges>

#include "record/sources/cuda/stamps/device/kernels.h"
#include "record/sources/cuda/torch_profiler.h"

namespace gpurec::cuda::stamps {
namespace {

constexpr int kFirstReplays = 9;

// In a row, they find the empty kernel's code in the GPU's caches, as a program's kernels seldom
// do. So they are few, and later ones soon outvote them.
constexpr int kFirstLaunches = 3;

}  // namespace

void Queues::LookUp(Cache& cache, CUcontext current, CUstream handle) {
  const uint32_t epoch = Places::Epoch();
  if (cache.latest.epoch != epoch || cache.all.size() == kMaxCached) cache.all.clear();
  cache.latest = {};
  std::shared_ptr<Queue>& queue = cache.all[{current, handle}];
  if (!queue || !queue->context) queue = Identify(current, handle);
  cache.latest = {current, handle, queue->context ? epoch : 0, queue};
}

std::shared_ptr<Queue> Queues::Identify(CUcontext current, CUstream handle) {
  auto queue = std::make_shared<Queue>();
  queue->handle = handle;
  if (!IsOutsideCaptures(handle)) return queue;  // Asking for its id would spoil the capture.
  const std::shared_ptr<Context> context =
      FindContext(tools_.driver.ContextOf(handle).value_or(current));
  unsigned long long id = 0;
  const BesideCaptures relaxed(tools_.driver);
  if (!context || tools_.api.get_stream_id(handle, &id) != CUDA_SUCCESS) return queue;
  queue->context = context;
  queue->device = context->device;
  queue->stream = event::StreamId{static_cast<uint32_t>(id)};
  Places::Label(tools_.recorder, handle, queue->stream);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Queue>& known = queues_[id];
  if (!known || known->context != context) (known = queue)->slot = slots_.Lend(1);
  return known;
}

void Queues::EndStream(CUstream handle) {
  const std::scoped_lock lock(mutex_);
  for (const auto& queue : queues_ | std::views::values)
    queue->destroyed |= queue->handle == handle;
  Places::Forget(handle);
}

void Queues::NoteContext(CUcontext handle) {
  CUcontext first = nullptr;
  if (first_context_.compare_exchange_strong(first, handle) || first == handle) return;
  if (!several_contexts_.exchange(true)) Places::Forget(nullptr);
}

std::shared_ptr<Context> Queues::FindContext(CUcontext handle) {
  const Api& api = tools_.api;
  unsigned long long id = 0;
  if (handle == nullptr || api.get_context_id(handle, &id) != CUDA_SUCCESS) return nullptr;
  std::unique_lock lock(mutex_);
  if (const auto found = contexts_.find(id); found != contexts_.end() && found->second->alive)
    return found->second;
  lock.unlock();

  NoteContext(handle);
  CUdevice ordinal = 0;
  CUcontext popped = nullptr;
  if (api.push_context(handle) != CUDA_SUCCESS) return nullptr;
  tools_.driver.get_device(&ordinal);
  api.pop_context(&popped);
  const auto made = std::make_shared<Context>();
  made->handle = handle;
  made->ordinal = static_cast<uint32_t>(ordinal);
  made->device = tools_.devices.Find(made->ordinal);
  lock.lock();
  std::shared_ptr<Context>& kept = contexts_[id];
  if (kept && kept->alive) return kept;
  for (const auto& other : contexts_ | std::views::values) {
    if (other && other->alive && other->ordinal == made->ordinal && other->handle != handle)
      other->alone = made->alone = false;
  }
  return kept = made;
}

bool Queues::IsCapturing(CUstream stream) const {
  CUstreamCaptureStatus status{};
  return tools_.api.is_capturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// The default stream is neither, while a stream that it would wait for captures.
bool Queues::IsOutsideCaptures(CUstream stream) const {
  CUstreamCaptureStatus status{};
  return tools_.api.is_capturing(stream, &status) == CUDA_SUCCESS &&
         status == CU_STREAM_CAPTURE_STATUS_NONE;
}

Station* Queues::StationOf(Context& context) {
  if (!context.alive || tools_.CurrentContext() != context.handle) return nullptr;
  std::call_once(context.set_up, [&] { SetUp(context); });
  Station* station = context.station;
  return station != nullptr && station->stamper.IsCurrent() ? station : nullptr;
}

// It asks the driver about captures, since a stamp in one would be in the program's graph for good.
Station* Queues::StationOf(const Queue& queue) {
  if (!queue.context || !IsOutsideCaptures(queue.handle)) return nullptr;
  Station* station = StationOf(*queue.context);
  if (station != nullptr && !IsTorchProfiling() && !station->calibrated.exchange(true))
    CalibrateFirst(*station, queue);
  return station;
}

void Queues::SetUp(Context& context) {
  const Time began = tools_.Now();
  try {
    context.owned_station = std::make_unique<Station>(tools_);
    context.station = context.owned_station.get();
  } catch (const Error& error) {
    tools_.recorder.Note(std::string("CUDA work is counted but not timed, because ") +
                         error.what() + "; record without --overhead");
  }
  controller_.ChargeSetup(tools_.Now() - began);
}

// In the program's own stream, ahead of its first work. One of ours would change which of the
// program's streams share a queue in the hardware.
void Queues::CalibrateFirst(Station& station, const Queue& queue) {
  const Api& api = tools_.api;
  const BesideCaptures relaxed(tools_.driver);
  const Time began = tools_.Now();
  try {
    CUgraph graph = nullptr;
    Must(api.create_graph(&graph, 0), "make a graph");
    const OwnGraph owned(graph, api.destroy_graph);
    const CUDA_KERNEL_NODE_PARAMS empty{station.stamper.empty_kernel(), 1, 1, 1, 1, 1, 1};
    CUgraphNode node = nullptr;
    Must(api.add_kernel_node(&node, graph, nullptr, 0, &empty), "make a graph");
    const Twin twin(tools_, station.stamper, graph, 0, {}, 1);
    const TwinLayout& layout = *twin.layout();
    for (int round = 0; round < kFirstReplays; ++round) {
      const Stamper::Lease lease = station.stamper.Lend(layout.stamps);
      Must(api.replay(twin.exec(), queue.handle), "run a graph");
      if (lease && station.stamper.Close(queue.handle, layout.scratch, lease, {})) {
        station.harvest.Add(
            {.lease = lease, .method = Method::kTwin, .twin = twin.layout(), .began = began});
      }
    }
  } catch (const Error& error) {
    tools_.recorder.Note(std::string("short kernels may seem a microsecond too short, because ") +
                         error.what() + "; record without --overhead");
  }
  for (int round = 0; round < kFirstLaunches; ++round) Calibrate(station, queue);
  controller_.ChargeSetup(tools_.Now() - began);
}

void Queues::Calibrate(Station& station, const Queue& queue) {
  Stamper& stamper = station.stamper;
  Sample sample{.lease = stamper.Lend(kGateWords),
                .method = Method::kGated,
                .calibrates = true,
                .began = tools_.Now()};
  if (!sample.lease || !stamper.Gate(queue.handle, sample.lease)) return;
  const bool closed = stamper.LaunchEmpty(queue.handle) &&
                      stamper.Close(queue.handle, sample.lease, sample.lease, {});
  sample.opening = tools_.Now();
  stamper.OpenGate(sample.lease);
  sample.opened = tools_.Now();
  const Duration each = (sample.opening - sample.began) / 3;
  if (station.stamp_time.load() == Duration::zero() || each < station.stamp_time.load())
    station.stamp_time = each;
  if (closed) station.harvest.Add(std::move(sample));
}

std::vector<std::shared_ptr<Context>> Queues::EndContexts(
    const std::function<bool(const Context&)>& ends) {
  std::vector<std::shared_ptr<Context>> ended;
  const std::scoped_lock lock(mutex_);
  for (const auto& context : contexts_ | std::views::values) {
    if (ends(*context) && context->alive.exchange(false)) ended.push_back(context);
  }
  Places::Forget(nullptr);
  return ended;
}

size_t Queues::CountActive() {
  size_t active = 0;
  const std::scoped_lock lock(mutex_);
  std::erase_if(queues_, [&](const auto& entry) {
    Queue& queue = *entry.second;
    const uint32_t launches = queue.launches;
    if (std::exchange(queue.launches_when_counted, launches) != launches) ++active;
    const bool thread_ended = queue.handle == CU_STREAM_PER_THREAD && entry.second.use_count() == 1;
    return queue.destroyed || !queue.context->alive || thread_ended;
  });
  return active;
}

bool Queues::Reap() {
  const std::scoped_lock one_at_a_time(reaping_);
  std::unique_lock lock(mutex_);
  const auto contexts = contexts_;
  lock.unlock();
  bool in_flight = false;
  for (const auto& [id, context] : contexts) {
    const bool alive = context->alive;
    if (Station* station = context->station) in_flight |= station->harvest.Reap() && alive;
    if (alive) continue;
    const std::scoped_lock held(mutex_);
    if (contexts_[id] == context) contexts_.erase(id);
  }
  return in_flight;
}

}  // namespace gpurec::cuda::stamps
