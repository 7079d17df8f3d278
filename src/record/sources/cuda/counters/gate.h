#pragma once

#include <atomic>
#include <mutex>

namespace gpurec::cuda {

// What the program is in the middle of, which counters must not disturb. Threads: any.
struct CounterGate {
  using Lock = std::unique_lock<std::timed_mutex>;

  // May come back without the lock.
  Lock Enter() { return {unloading, std::chrono::system_clock::now() + std::chrono::seconds(5)}; }

  // To synchronise a context would spoil a graph that is being captured in it.
  bool MayWait() const { return captures == 0; }

  std::timed_mutex unloading;  // Held across a call that unloads, and across a read of a module.
  std::atomic<int> captures = 0;
  std::atomic<bool> exited = false;  // The drain at exit is over.
};

}  // namespace gpurec::cuda
