#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "base/units.h"

namespace gpurec::sources {

// A thread that runs a task again and again, and once more when the process exits. Calls into a
// driver belong here: if one hangs, the program can still leave.
// Ownership: must never be destroyed.
// Threads: its own blocks every signal.
class Ticker {
 public:
  enum class Tick : uint8_t { kRegular, kLast };

  static constexpr auto kLastTickDeadline = std::chrono::seconds(1);

  // Throws std::system_error if there can be no thread. `task` must not throw.
  Ticker(const char* thread_name, Duration period, std::function<void(Tick)> task);

  // Has a regular tick begin now, and waits for it for no longer than `patience`.
  void TickNow(Duration patience) noexcept;

  // Has the last tick run, and waits for it until the deadline.
  void Stop() noexcept;

 private:
  void Run(const char* thread_name);

  Duration period_;
  std::function<void(Tick)> task_;
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t wanted_ = 0;
  uint64_t served_ = 0;
  bool stopping_ = false;
  bool stopped_ = false;
};

}  // namespace gpurec::sources
