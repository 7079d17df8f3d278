#pragma once

#include <ctime>
#include <optional>

#include "base/units.h"
#include "trace/event/host_events.h"

// What the kernel says of a thread of this process. None of it needs a privilege, or disturbs the
// thread. May throw std::bad_alloc.
namespace gpurec::host {

struct Task {
  event::HostState state{};  // kRunning if it could run. The kernel knows of no GIL.
  uintptr_t futex = 0;       // That it waits on.

  // Known only while it is blocked.
  uintptr_t stack_pointer = 0;
  uintptr_t instruction = 0;
};

Task ReadTask(uint32_t thread);

// Empty once the thread has ended.
std::optional<Duration> CpuTime(clockid_t clock);

// How long it has waited for a core, up to when it last got one.
Duration TimeInLine(uint32_t thread);

}  // namespace gpurec::host
