#pragma once

#include <cstdint>

#include "base/clock.h"
#include "trace/event/values.h"

namespace gpurec::sources {

// Memory of a GPU's that the program had when a session began.
struct Holding {
  enum class Kind : uint8_t { kFromTheDriver, kTensor };

  Kind kind{};
  uint32_t gpu = 0;
  uint64_t address = 0;
  uint64_t bytes = 0;
};

// A stream as the program knows it, and as the trace does.
struct NativeStream {
  event::Api api{};  // kHsa for a stream of HIP's.
  void* handle = nullptr;
};

struct alignas(8) TracedStream {
  event::DeviceId device{};
  event::StreamId stream{};  // kNone if it is not known.
};

// One kind of data that gpurec records, for as long as it runs: in the traced program, or in the
// collector. A source overrides what it needs.
//
// In the program any thread may call, and a source is never destroyed. It throws nothing but
// std::bad_alloc, and if it has a library of its own, nothing at all. In the collector there is one
// thread, and Poll, Flush and Stop may throw as Collector::Poll does.
class Source {
 public:
  enum class Fork : uint8_t { kBefore, kInParent, kInChild };
  enum class End : uint8_t { kOfSession, kOfProcess };

  constexpr Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // A recording begins. Null, or why this source cannot take part, with the remedy: a session then
  // fails, and a run notes it. A session has no trace yet at this point.
  // Under `gpurec run`, a source that its runtime loads is started by that runtime instead.
  virtual const char* Start() { return nullptr; }

  // A chance to look around. The collector gives one in each round, and the program whenever a
  // library may have been loaded.
  virtual void Poll() {}

  // The source that would have seen it allocated records it now, and later its free.
  virtual void Inherit(const Holding& /*holding*/) {}

  // Where this source puts the work of that stream, so that the SDK's zones can go there too.
  virtual TracedStream Locate(NativeStream /*stream*/) noexcept { return {}; }

  // A program notices a pause, or its end, at its next call to a GPU.
  virtual void Pause(bool /*paused*/) {}

  // Hands over what it holds, and waits for work that is under way for no longer than `patience`.
  virtual void Flush(Duration /*patience*/) {}

  virtual void OnFork(Fork /*stage*/) noexcept {}

  // Another session may follow the end of one.
  virtual void Stop(End /*end*/) {}

  // For a source that shares its runtime's one tool interface with a framework's own profiler:
  // lets that profiler run on while sessions come and go, and records nothing. True if there is
  // one, and it has not begun to collect since the first such call. `clock` lives for ever.
  virtual bool MakeWay(const Clock& /*clock*/) noexcept { return false; }
};

// The one source of a type. It takes no memory from the heap, and outlasts the exit handlers.
template <class Type>
Source& Lasting() noexcept {
  static constinit union Kept {
    constexpr Kept() : source() {}
    ~Kept() {}  // NOLINT(modernize-use-equals-default): that one would be deleted.
    Type source;
  } kept;
  return kept.source;
}

// Tells `source` of forks and of the exit from now on. Each library calls it once. Exit handlers
// run last to first, so a backend calls it when its runtime has registered its own.
void FollowProcess(Source& source);

}  // namespace gpurec::sources
