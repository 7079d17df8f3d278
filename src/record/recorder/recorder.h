#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <string_view>

#include "base/clock.h"
#include "record/recorder/annotations.h"
#include "record/recorder/launchers.h"
#include "record/ring/settings.h"
#include "record/ring/writer.h"
#include "record/sources/interface/source.h"
#include "trace/event/events.h"

namespace gpurec::recorder {

// Backends and libgpurec.so ship together. This catches a mix of two installs.
constexpr uint32_t kBackendAbi = 14;

// A thread's own writer of calls, for a backend to which even a call into the recorder is too dear.
// Threads: the one that borrowed it.
struct LentWriter {
  // It is not once a session has begun or ended, or the thread's recorder has gone.
  bool IsValid() const {
    return calls != nullptr && generation->load(std::memory_order_relaxed) == lent_in &&
           lender->recorder != nullptr;
  }

  ring::RingWriter* calls = nullptr;
  const std::atomic<uint64_t>* generation = nullptr;
  uint64_t lent_in = 0;
  Presence* lender = nullptr;  // Which is to be told when each call ends.
};

// What a backend records through. It lives in libgpurec.so, so one serves every backend of a
// process; only this table of functions crosses between the libraries.
// Ownership: never destroyed. A forked child has it too, with the same ids and a ring of its own.
// Threads: any. Nothing here throws, and an event that finds no room is counted as lost. A busy
// thread's events take no lock, and only its first allocates; definitions take a short lock.
class Recorder {
 public:
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  const Clock& clock() const { return clock_; }
  const ring::Settings& settings() const { return settings_; }

  // Whether a call that begins now is to be recorded. Zones and memory always are, so that the
  // trace is right when a pause is over.
  [[gnu::always_inline]] bool Admits() noexcept {
    const bool open = IsOpen();
    if (open != admitting_.load(std::memory_order_relaxed)) [[unlikely]] {
      NoteGap(open);
    }
    return open;
  }

  // False also while a change has yet to be noted by Admits.
  [[gnu::always_inline]] bool IsAdmitting() const noexcept {
    return IsOpen() && admitting_.load(std::memory_order_relaxed);
  }

  // How many times its usual size the budget is at present.
  double Detail(Time now) const noexcept {
    const std::atomic<int64_t>& until_ns = *detail_until_ns_.load(std::memory_order_acquire);
    return ToNs(now) < until_ns.load(std::memory_order_relaxed) ? ring::kRaisedDetail : 1;
  }

  // For the API's own calls that start and stop a profiler.
  void SetProfiling(bool on) noexcept {
    if (settings_.capture_range == ring::CaptureRange::kProfilerCalls) open_captures_ = int{on};
  }

  // The stack and the zones of this thread, for a launch or a call that it is making.
  virtual event::Origin Here() noexcept = 0;

  virtual Annotations& annotations() noexcept = 0;

  // For a backend that has been loaded, so that it hears of pauses, flushes and sessions.
  virtual void Join(sources::Source& source) noexcept = 0;

  // Cheap to repeat, and due whenever a library may have been loaded.
  virtual void PollSources() noexcept = 0;

  // kNone if the name could not be stored; asking again later may succeed.
  virtual event::NameId Intern(std::string_view text) noexcept = 0;

  // What was kept of a name. It never moves.
  virtual const char* TextOf(event::NameId id) noexcept = 0;

  // Gives the device its id, or kNone.
  virtual event::DeviceId AddDevice(event::Device device) noexcept = 0;

  // Each tells the user, once, what is wrong and how to fix it. A note says that the trace lacks
  // something, and advice that the harm is elsewhere.
  // Later sessions have it too, unless it is true only of this recording.
  enum class Lasts : uint8_t { kForTheProcess, kForTheRecording };
  void Note(std::string_view text, Lasts lasts = Lasts::kForTheProcess) noexcept {
    Tell(text, event::NoteKind::kGap, lasts);
  }
  void Advise(std::string_view text, Lasts lasts = Lasts::kForTheProcess) noexcept {
    Tell(text, event::NoteKind::kAdvice, lasts);
  }

  // For a backend that polls for results: a death with no warning is then dated by the last poll.
  virtual void NoteAlive() noexcept = 0;

  // After true, the same thread must call End, which always finds room.
  [[nodiscard]] virtual bool Begin(const event::Call& call) noexcept = 0;
  [[nodiscard]] virtual bool Begin(const event::Launch& launch) noexcept = 0;
  virtual void End(const event::CallEnd& end) noexcept = 0;

  // Not valid while the thread shares a block with others, or writes to two rings.
  virtual LentWriter LendWriter() noexcept = 0;

  virtual void Report(const event::Kernel& kernel) noexcept = 0;
  virtual void Report(const event::Transfer& transfer) noexcept = 0;
  virtual void Report(const event::ClockError& error) noexcept = 0;
  virtual void Report(const event::Progress& progress) noexcept = 0;
  virtual void Report(const event::Spending& spending) noexcept = 0;

  // Shared memory for a GPU's progress marks, which is read once the process has ended. Empty
  // unless a run records it.
  virtual std::span<std::atomic<uint64_t>> ProgressWords() noexcept = 0;

  // It names its launch only if that has not yet been reported. On the launching thread, it may
  // come between Begin and End.
  virtual void Report(const event::Scratch& scratch) noexcept = 0;

  // It goes among the thread's calls.
  virtual void Report(const event::Collective& collective) noexcept = 0;

  // For collectives in graphs: see CapturedCollectives. Replay comes just before a graph's launch.
  virtual void Capture(const event::Collective& collective,
                       std::atomic<uint64_t>& sequence) noexcept = 0;
  virtual bool HasCaptured(event::ZoneId zone) noexcept = 0;
  virtual void Replay(std::span<const event::ZoneId> zones) noexcept = 0;

  virtual event::PoolId AddPool(event::Pool pool) noexcept = 0;
  virtual void FailToAllocate(event::PoolId pool, uint64_t bytes) noexcept = 0;

  // Allocations and frees are put in one order by a short lock. Its holder may keep books of its
  // own under it, as allocations.h does, but may call only the two that take it.
  using MemoryLock = std::unique_lock<std::mutex>;
  virtual MemoryLock LockMemory() noexcept = 0;
  virtual event::AllocationId Allocate(const MemoryLock& held, event::PoolId pool, uint64_t address,
                                       uint64_t bytes, event::Origin origin) noexcept = 0;
  virtual void Free(const MemoryLock& held, event::AllocationId id) noexcept = 0;

  virtual void Lose(event::LossKind kind, uint64_t count) noexcept = 0;

  // For a free with no allocation, or the reverse. A session must expect those, as it does not see
  // what comes before it.
  void LoseUnpaired(event::LossKind kind) noexcept {
    if (!for_sessions_.load(std::memory_order_relaxed)) Lose(kind, 1);
  }

 protected:
  Recorder() = default;
  ~Recorder() = default;

  Clock clock_;
  std::atomic<bool> own_pause_ = false;
  std::atomic<std::atomic<bool>*> paused_ = &own_pause_;  // Or that of a manifest.
  std::atomic<int64_t> never_ = 0;
  std::atomic<const std::atomic<int64_t>*> detail_until_ns_ = &never_;  // Likewise.
  std::atomic<bool> for_sessions_ = false;  // The backends were loaded for one, and not by a run.
  std::atomic<int> open_captures_ = 1;
  std::atomic<bool> admitting_ = true;
  ring::Settings settings_;

 private:
  [[gnu::always_inline]] bool IsOpen() const noexcept {
    return !paused_.load(std::memory_order_acquire)->load(std::memory_order_relaxed) &&
           open_captures_.load(std::memory_order_relaxed) > 0;
  }

  virtual void Tell(std::string_view text, event::NoteKind kind, Lasts lasts) noexcept = 0;

  // Begins or ends the gap, unless another thread has.
  virtual void NoteGap(bool over) noexcept = 0;
};

}  // namespace gpurec::recorder

// This process's recorder. Null unless `gpurec run` or a session has asked for the backends.
extern "C" [[gnu::visibility("default")]] gpurec::recorder::Recorder* gpurec_backend_recorder(
    uint32_t abi) noexcept;

// What the library of a source that attaches has. Null if `abi` is not its own.
extern "C" [[gnu::visibility("default")]] gpurec::sources::Source* gpurec_backend_source(
    uint32_t abi) noexcept;
