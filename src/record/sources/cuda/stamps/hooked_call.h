#pragma once

#include <bit>

#include "record/recorder/memo.h"
#include "record/sources/cuda/api_table.h"
#include "record/sources/cuda/hooks/hooks.h"
#include "record/sources/cuda/stamps/queues.h"

namespace gpurec::cuda::stamps {

// What the engine keeps for each of the program's threads.
struct alignas(64) Thread {
  // Uniform in 32 bits. Knuth's generator, of which only the upper half is good.
  uint64_t Random() {
    return (random = (random * 6364136223846793005) + 1442695040888963407) >> 32;
  }

  bool inside = false;    // Of a hook. A call that comes then is our own, or another preload's.
  bool prepared = false;  // It has seen to the set-up of a context.
  event::NameId last_kernel{};
  uint64_t random = Clock::ReadTicks();
  uint64_t next_launch = 0;
  Time returned;  // From its last call that was recorded.
  recorder::Memo<Cohort*> cohorts;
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
