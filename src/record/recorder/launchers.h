#pragma once

#include <atomic>
#include <ctime>
#include <mutex>
#include <vector>

#include "base/units.h"
#include "record/recorder/origins/interpreter.h"

namespace gpurec::recorder {

class ThreadRecorder;

// What a thread keeps in its static storage. Every launch reads `recorder`, so a store beside that
// costs no other cache line.
// Threads: only its own writes, but for `enrolled`.
struct alignas(32) Presence {
  // Its part in a framework's pass that one thread waits for and others work on.
  enum class Part : uint8_t { kNone, kWaits, kWorks };

  void BeginCall(Time time) { since_ns.store(-ToNs(time), std::memory_order_relaxed); }
  void EndCall(Time time) { since_ns.store(ToNs(time), std::memory_order_relaxed); }

  ThreadRecorder* recorder = nullptr;
  std::atomic<int64_t> since_ns = 0;  // When its last call ended. Negated, when an open one began.
  std::atomic<Part> part = Part::kNone;
  std::atomic<bool> enrolled = false;
};

// Initial-exec spares the hot path a call, for a few bytes of the loader's spare static space.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local Presence presence;

// The living threads that have launched work, for a sampler.
// Threads: any. May throw std::bad_alloc.
class Launchers {
 public:
  static constexpr size_t kMost = 256;  // Later ones are left out.

  struct Launcher {
    uint32_t id = 0;
    clockid_t cpu_clock{};
    Interpreter::Thread interpreted;
    Time since;  // When its last call began if it is `in_call`, and otherwise when that ended.
    bool in_call = false;
    Presence::Part part{};
  };

  // Is called by each thread that has enrolled.
  static inline void (*on_enrol)() = nullptr;

  // These two are for the calling thread. `interpreter` may be null.
  void Enrol(const Interpreter* interpreter);
  void Withdraw() noexcept;

  // Each enrols again at its next launch.
  void Dismiss() noexcept;

  void List(std::vector<Launcher>& launchers) const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::pair<Presence*, Launcher>> entries_;
};

}  // namespace gpurec::recorder
