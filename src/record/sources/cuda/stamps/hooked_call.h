#pragma once

#include <bit>

#include "record/recorder/memo.h"
#include "record/sources/cuda/api_table.h"
#include "record/sources/cuda/hooks/hooks.h"
#include "record/sources/cuda/stamps/queues.h"
#include "record/sources/cuda/stamps/work.h"

namespace gpurec::cuda::stamps {

// What lets a thread's launches into one stream go the express way, copied to lie together.
struct Ticket {
  // That of Places, which also changes when a capture begins or code is unloaded.
  uint32_t epoch = 0;
  uint64_t salt = 0;  // Of keys. It stands for the device, and for the code that is loaded.
  recorder::Recorder* recorder = nullptr;
  decltype(&cuCtxGetCurrent) get_context = nullptr;  // Null while the process has only one.
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  Duration mark_period{};
  Duration long_pause{};
  recorder::LentWriter writer;
  std::shared_ptr<Queue> queue;
  Controller* controller = nullptr;
};

// What the engine keeps for each of the program's threads.
struct alignas(64) Thread {
  // Ids come from the process in runs, so that threads seldom meet.
  static constexpr uint64_t kIdsAtOnce = 1024;

  Thread() = default;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

  bool has_launch_ids() const { return next_launch % kIdsAtOnce != 0; }

  // The kernel before it tells apart the uses of one kernel, such as the layers of a model, whose
  // lengths differ though their grids do not.
  [[gnu::always_inline]] uint64_t KeyOf(const KernelLaunch& launch) const {
    // A polynomial, whose factor fits into an instruction.
    constexpr uint64_t kFactor = 0x7feb352d;
    uint64_t key = reinterpret_cast<uintptr_t>(launch.function) ^ ticket.salt;
    const auto add = [&](auto... words) { ((key = (key * kFactor) + words), ...); };
    add(launch.grid[0], launch.grid[1], launch.grid[2], launch.block[0], launch.block[1],
        launch.block[2], launch.shared_bytes, static_cast<uint32_t>(last_kernel));
    key *= kFactor;
    return key ^ (key >> 32);
  }

  // Whether its next launch is to be sampled, if that is of `cohort`.
  bool Draws(const Cohort& cohort) const {
    return random < cohort.odds.load(std::memory_order_relaxed);
  }

  // Of a launch that it makes.
  [[gnu::always_inline]] void Count(Cohort& cohort, Queue& queue) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    cohort.launches.store(cohort.launches.load(kRelaxed) + 1, kRelaxed);
    queue.launches.store(queue.launches.load(kRelaxed) + 1, kRelaxed);
    queue.unmarked.store(queue.unmarked.load(kRelaxed) + cohort.length.load(kRelaxed), kRelaxed);
    random = (random * 0x2c9277b5) + 1;  // Its upper bits are good.
  }

  // Whether the cost of logging that launch is to be measured.
  bool Audits() const { return random <= UINT32_MAX / Controller::kAudited; }

  bool inside = false;      // Of a hook. A call that comes then is our own, or another preload's.
  uint8_t quick_waits = 0;  // In a row, that found the GPU idle or nearly. It wraps.
  event::NameId last_kernel{};
  uint32_t random = static_cast<uint32_t>(recorder::Mix(0, Clock::ReadTicks()));
  uint64_t next_launch = 0;
  Time returned;  // From its last launch or wait, or other call that was recorded.
  recorder::Memo<Cohort*> cohorts;
  Ticket ticket;
  Duration before_driver{};  // Of the launch that is being audited.
  Queues::Cache queues;
};

// One of the program's calls, on its way to the driver.
struct HookedCall {
  template <class T>
  T Argument(size_t index) const {
    if constexpr (std::is_pointer_v<T>) {
      return std::bit_cast<T>(words[index]);
    } else {
      return static_cast<T>(words[index]);
    }
  }

  // No call that is read in this way has two small arguments in a row, so the words lie as the
  // members of CUPTI's struct for it do.
  Arguments Read() const { return entry.read(words.data()); }

  CUstream StreamOr(CUstream given) const {
    return given == nullptr && entry.per_thread_stream ? CU_STREAM_PER_THREAD : given;
  }

  // Exactly one of these is to be called, once.
  [[gnu::always_inline]] CUresult Forward() { return ForwardWith(words); }
  [[gnu::always_inline]] CUresult ForwardWith(const hooks::Words& other) {
    return Answer(static_cast<CUresult>(hooks::Forward(target, other)));
  }
  CUresult Answer(CUresult result) {
    answered = true;
    return status = result;
  }

  const ApiEntry& entry;
  event::NameId name;
  hooks::Function target;
  const hooks::Words& words;
  Thread& thread;
  Time began;
  CUresult status{};
  bool answered = false;
};

}  // namespace gpurec::cuda::stamps
