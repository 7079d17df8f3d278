#include "model/words.h"

#include <cstring>
#include <initializer_list>

namespace gpurec::model {
namespace {

// `words` are for the values from 1 up.
template <class Enum>
std::string_view Pick(Enum value, std::initializer_list<std::string_view> words) {
  const auto index = static_cast<size_t>(value);
  return index >= 1 && index <= words.size() ? words.begin()[index - 1] : std::string_view();
}

}  // namespace

std::string_view WordFor(OpKind kind) { return Pick(kind, {"kernel", "copy", "fill", "graph"}); }

std::string_view WordFor(OpState state) {
  return Pick(state, {"done", "unfinished", "untimed", "lost"});
}

std::string_view WordFor(Memory memory) {
  return Pick(memory, {"host", "pageable", "pinned", "device", "managed"});
}

std::string_view WordFor(event::Api api) { return Pick(api, {"cuda", "opencl"}); }

std::string_view WordFor(event::Outcome outcome) {
  return Pick(outcome, {"ok", "failed", "captured"});
}

std::string_view WordFor(event::Ending ending) {
  return Pick(ending, {"exit", "signal", "abrupt", "exec"});
}

std::string Describe(const Ending& ending) {
  const int code = ending.code.value_or(0);
  switch (ending.kind) {
    case event::Ending::kExit: return "exited with code " + std::to_string(code);
    case event::Ending::kExec: return "ran another program in its place";
    case event::Ending::kSignal: {
      const char* name = sigabbrev_np(code);
      return "was killed by " +
             (name != nullptr ? "SIG" + std::string(name) : "signal " + std::to_string(code));
    }
    default: return "ended without its exit handlers (a signal, _exit or exec)";
  }
}

LossWords WordsFor(event::LossKind kind) {
  using enum event::LossKind;
  constexpr std::string_view kRingFull =
      "the ring was full; raise --ring-size, or write the trace to a faster disk";
  switch (kind) {
    case kCallRingFull: return {"calls", "ring_full", kRingFull};
    case kOpRingFull: return {"gpu_ops", "ring_full", kRingFull};
    case kDefinitionRingFull: return {"names", "ring_full", kRingFull};
    case kNameLimit:
      return {"names", "limit",
              "a process used over 131,072 names or 16 MiB of them, so some work has no name"};
    case kRingDamaged:
      return {"ring", "damaged",
              "something wrote over the ring, and more may be missing; check the program for "
              "stray writes"};
    case kDriverDropped:
      return {"gpu_ops", "driver_dropped",
              "the driver did not hand over its records; check for another profiler or a shortage "
              "of memory"};
    case kOutOfMemory:
      return {"recorder", "out_of_memory", "the process ran out of host memory; give it more"};
    case kNeverReported:
      return {"gpu_ops", "never_reported",
              "later work on the same stream ended and these have no result; see gpu_ops where "
              "state = 'lost'"};
    default: return {"unknown", "unknown", "upgrade gpurec to learn why"};
  }
}

}  // namespace gpurec::model
