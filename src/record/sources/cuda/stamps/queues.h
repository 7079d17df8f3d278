#pragma once

#include <map>

#include "record/sources/cuda/places.h"
#include "record/sources/cuda/stamps/controller.h"
#include "record/sources/cuda/stamps/device/harvest.h"

namespace gpurec::cuda::stamps {

// What stamps the work of one context.
struct Station {
  explicit Station(const Tools& tools) : stamper(tools), harvest(tools, stamper) {}

  Stamper stamper;
  Harvest harvest;
  std::atomic<bool> calibrated = false;  // For the first time.
  std::atomic<uint32_t> samples = 0;

  // The host's usual time for a stamp. One that takes many times as long has waited for room in a
  // full queue, as the program's next launch would have.
  std::atomic<Duration> stamp_time{};
};

// One of the program's contexts.
struct Context {
  CUcontext handle = nullptr;
  uint32_t ordinal = 0;
  event::DeviceId device{};
  std::atomic<bool> alive = true;
  std::atomic<bool> alone =
      true;                       // On its device, so that a wait for it covers all the work there.
  std::atomic<bool> met = false;  // Any earlier context with its handle has been ended.
  std::once_flag set_up;
  std::atomic<Station*> station = nullptr;  // Null until it is set up, or if it cannot be.
  std::unique_ptr<Station> owned_station;
};

// One of the program's streams.
// Threads: any. No update is locked, as every launch makes some, so one may be lost in a race.
struct alignas(64) Queue {
  [[gnu::always_inline]] bool IsMarkDue(Time now, Duration period) const {
    // Whatever the budget, so that a post-mortem has few candidates.
    constexpr uint32_t kMostBetweenMarks = 256;
    constexpr auto kRelaxed = std::memory_order_relaxed;
    return std::max(now - marked.load(kRelaxed), unmarked.load(kRelaxed)) >= period ||
           launches.load(kRelaxed) - launches_when_marked.load(kRelaxed) >= kMostBetweenMarks - 1;
  }

  // A stream with no slot leaves no mark, but for the result of its stamps.
  ProgressMark MarkFor(uint64_t word) const {
    return slot ? ProgressMark{slot->first, word} : ProgressMark();
  }

  void NoteMarked(Time time) {
    marked.store(time, std::memory_order_relaxed);
    unmarked.store({}, std::memory_order_relaxed);
    launches_when_marked.store(launches, std::memory_order_relaxed);
  }

  std::atomic<Time> marked{};        // When its progress was last made sure of,
  std::atomic<Duration> unmarked{};  // and about how much work has been launched since.

  // A sample that another thread's launch may have come into is thrown away.
  std::atomic<uint32_t> launches = 0;
  std::atomic<bool> under_way = false;

  std::atomic<bool> prepared = false;  // Its context has been set up, if it can be.
  std::atomic<bool> runs_kernels = false;
  event::DeviceId device{};
  event::StreamId stream{};
  std::atomic<uint32_t> launches_when_marked = 0;
  CUstream handle = nullptr;
  std::shared_ptr<Context> context;  // Null if the driver does not know the stream.
  Arena::Lease slot;                 // Its own, or another stream's marks would overwrite its last.
  uint32_t launches_when_counted = 0;
  bool destroyed = false;
};

// Finds the contexts and the streams that handles stand for.
// Ownership: borrows both arguments.
// Threads: any, each with a Cache of its own. May throw std::bad_alloc.
class Queues {
 public:
  struct Found {
    CUcontext current = nullptr;
    CUstream handle = nullptr;
    uint32_t epoch = 0;
    std::shared_ptr<Queue> queue;
  };

  struct Cache {
    Found latest;
    std::map<std::pair<CUcontext, CUstream>, std::shared_ptr<Queue>> all;
  };

  Queues(Tools& tools, Controller& controller) : tools_(tools), controller_(controller) {}

  // Valid until this thread's next call.
  Queue& Find(Cache& cache, CUcontext current, CUstream handle) {
    const Found& latest = cache.latest;
    if (latest.epoch != Places::Epoch() || latest.current != current || latest.handle != handle)
        [[unlikely]] {
      LookUp(cache, current, handle);
    }
    return *latest.queue;
  }

  // For each context as the program gets it.
  void NoteContext(CUcontext handle);
  bool has_several_contexts() const { return several_contexts_; }

  // Null if the driver does not know it.
  std::shared_ptr<Context> FindContext(CUcontext handle);

  // Null unless stamps can go into the queue now. The first call for a context sets it up.
  Station* StationOf(const Queue& queue);
  Station* StationOf(Context& context);

  bool IsCapturing(CUstream stream) const;

  // Times an empty kernel.
  void Calibrate(Station& station, const Queue& queue);

  // Before the driver destroys it.
  void EndStream(CUstream handle);

  // Marks as dead, and returns, the contexts of which `ends` holds.
  std::vector<std::shared_ptr<Context>> EndContexts(
      const std::function<bool(const Context&)>& ends);

  // On how many streams there have been launches since the last call. One thread at a time.
  size_t CountActive();

  // Reports what has ended. False once nothing is in flight.
  bool Reap();

 private:
  static constexpr size_t kMaxCached = 1024;

  bool IsOutsideCaptures(CUstream stream) const;
  void LookUp(Cache& cache, CUcontext current, CUstream handle);
  std::shared_ptr<Queue> Identify(CUcontext current, CUstream handle);
  void SetUp(Context& context);
  void CalibrateFirst(Station& station, const Queue& queue);

  Tools& tools_;
  Controller& controller_;
  std::atomic<CUcontext> first_context_ = nullptr;
  std::atomic<bool> several_contexts_ = false;
  Arena slots_{ProgressMark::kSlots};
  std::mutex mutex_;
  std::mutex reaping_;
  std::map<unsigned long long, std::shared_ptr<Context>>
      contexts_;  // These two by the driver's ids.
  std::map<unsigned long long, std::shared_ptr<Queue>> queues_;
};

}  // namespace gpurec::cuda::stamps
