// The part of the Tracy adapter that writes to Tracy's queue. Include gpurec/tracy.hpp.
//
// It does so as Tracy's own GPU headers do. The C API cannot tell one connection from the next.
#ifndef GPUREC_TRACY_TIMELINE_HPP
#define GPUREC_TRACY_TIMELINE_HPP

#include <tracy/Tracy.hpp>

#include <cstring>
#include <string>
#include <vector>

#include "gpurec/gpurec.h"

namespace gpurec {
namespace tracy_detail {

// An installed Tracy has no header with its version, so each feature is looked for.
template <class Type>
constexpr auto HasTimeSync(int /*preferred*/) -> decltype(Type::GpuTimeSync == Type::GpuTimeSync) {
  return true;
}
template <class Type>
constexpr bool HasTimeSync(...) {
  return false;
}
static_assert(HasTimeSync<tracy::QueueType>(0),
              "gpurec/tracy.hpp needs Tracy 0.11 or later: earlier ones cannot be told how the "
              "GPU's clock stands to their own");

// Tracy 0.11 has no custom contexts, and its viewer reads past a table for a type that it lacks.
template <class Type>
constexpr auto ContextType(int /*preferred*/) -> decltype(Type::Custom) {
  return Type::Custom;
}
template <class Type>
constexpr Type ContextType(...) {
  return Type::OpenCL;
}

// Counts up with each profiler that connects, and is 0 while events are not wanted.
inline uint64_t Connection() {
#ifdef TRACY_ON_DEMAND
  return tracy::GetProfiler().IsConnected() ? tracy::GetProfiler().ConnectionId() : 0;
#else
  return 1;
#endif
}

// Tracy sends a text's length in 16 bits. The tail of a longer one lasts as long as the whole.
inline const char* Fitted(const char* text) {
  const size_t longest = 60000;
  if (text == nullptr) return "";
  const size_t length = std::strlen(text);
  return length > longest ? text + (length - longest) : text;
}

// One of Tracy's GPU contexts, for one connection. Each query is answered as soon as it is made, so
// none is ever pending. Threads: one at a time.
class Timeline {
 public:
  Timeline(uint64_t connection, uint8_t context, const std::string& name)
      : connection_(connection), context_(context) {
    const Instant now = ReadBothClocks();
    synced_ns_ = now.ns;
    Send(tracy::QueueType::GpuNewContext, [&](tracy::QueueItem& item) {
      item.gpuNewContext = {};
      item.gpuNewContext.cpuTime = now.ticks;
      item.gpuNewContext.gpuTime = now.ns;
      // With a thread, it is one timeline whichever threads collect.
      item.gpuNewContext.thread = tracy::GetThreadHandle();
      item.gpuNewContext.period = 1;
      item.gpuNewContext.context = context_;
      item.gpuNewContext.type = ContextType<tracy::GpuContextType>(0);
    });
    if (!name.empty()) SendName(Fitted(name.c_str()));
  }

  bool idle() const { return open_.empty(); }

  void Begin(const tracy::SourceLocationData* place, uint32_t depth, int64_t start_ns,
             int64_t end_ns) {
    if (idle()) KeepInStep();
    Send(tracy::QueueType::GpuZoneBeginSerial, [&](tracy::QueueItem& item) {
      item.gpuZoneBegin.cpuTime = tracy::Profiler::GetTime();
      item.gpuZoneBegin.thread = tracy::GetThreadHandle();
      item.gpuZoneBegin.queryId = query_;
      item.gpuZoneBegin.context = context_;
      item.gpuZoneBegin.srcloc = reinterpret_cast<uintptr_t>(place);
    });
    Answer(start_ns);
    open_.push_back({depth, end_ns});
  }

  // Ends the open zones of this depth or more, at the times that they were begun with.
  void CloseFrom(uint32_t depth) {
    while (!idle() && open_.back().depth >= depth) SendEnd(open_.back().end_ns);
  }

  // Ends the innermost zone, which may have been open for long.
  void End(int64_t end_ns) {
    KeepInStep();
    SendEnd(end_ns);
  }

 private:
  struct Instant {
    int64_t ticks;  // Tracy's.
    int64_t ns;     // gpurec's.
  };

  struct Open {
    uint32_t depth;
    int64_t end_ns;
  };

  // The tightest of a few tries, so that a preemption cannot spoil the pair.
  static Instant ReadBothClocks() {
    Instant best{};
    int64_t narrowest = INT64_MAX;
    for (int attempt = 0; attempt < 3; ++attempt) {
      const int64_t before = tracy::Profiler::GetTime();
      const int64_t ns = gpurec_observed_now();
      const int64_t width = tracy::Profiler::GetTime() - before;
      if (width >= narrowest) continue;
      narrowest = width;
      best = {before + (width / 2), ns};
    }
    return best;
  }

  // Tracy empties the queue under this lock before it takes a new connection. So an item that
  // passes this check cannot reach a profiler that lacks its context or its query, which would
  // crash. The lock is only given up with an item, so one that fails becomes one that says nothing.
  template <class Fill>
  bool Send(tracy::QueueType type, Fill fill) const {
    tracy::QueueItem& item = *tracy::Profiler::QueueSerial();
    const bool wanted = Connection() == connection_;
    item.hdr.type = wanted ? type : tracy::QueueType::KeepAlive;
    if (wanted) fill(item);
    tracy::Profiler::QueueSerialFinish();
    return wanted;
  }

  void SendName(const char* name) const {
    const size_t length = std::strlen(name);
    void* copy = std::memcpy(tracy::tracy_malloc(length), name, length);
    const bool taken = Send(tracy::QueueType::GpuContextName, [&](tracy::QueueItem& item) {
      item.gpuContextNameFat.context = context_;
      item.gpuContextNameFat.ptr = reinterpret_cast<uintptr_t>(copy);
      item.gpuContextNameFat.size = static_cast<uint16_t>(length);
    });
    if (!taken) tracy::tracy_free(copy);
  }

  void SendEnd(int64_t end_ns) {
    Send(tracy::QueueType::GpuZoneEndSerial, [&](tracy::QueueItem& item) {
      item.gpuZoneEnd.cpuTime = tracy::Profiler::GetTime();
      item.gpuZoneEnd.thread = 0;
      item.gpuZoneEnd.queryId = query_;
      item.gpuZoneEnd.context = context_;
    });
    Answer(end_ns);
    open_.pop_back();
  }

  void Answer(int64_t ns) {
    // Tracy takes a time 2^31 behind the last for a counter that has wrapped, except after a sync.
    if (last_ns_ - ns > INT32_MAX) Sync();
    Send(tracy::QueueType::GpuTime, [&](tracy::QueueItem& item) {
      item.gpuTime.gpuTime = ns;
      item.gpuTime.queryId = query_;
      item.gpuTime.context = context_;
    });
    ++query_;
    last_ns_ = ns;
  }

  // Each clock has measured the processor's rate for itself, so they drift apart.
  void KeepInStep() {
    const int64_t every_ns = 100000000;
    if (gpurec_observed_now() - synced_ns_ > every_ns) Sync();
  }

  void Sync() {
    const Instant now = ReadBothClocks();
    synced_ns_ = now.ns;
    Send(tracy::QueueType::GpuTimeSync, [&](tracy::QueueItem& item) {
      item.gpuTimeSync.gpuTime = now.ns;
      item.gpuTimeSync.cpuTime = now.ticks;
      item.gpuTimeSync.context = context_;
    });
  }

  uint64_t connection_;
  uint8_t context_;
  uint16_t query_ = 0;
  int64_t last_ns_ = 0;
  int64_t synced_ns_ = 0;
  std::vector<Open> open_;
};

}  // namespace tracy_detail
}  // namespace gpurec

#endif
