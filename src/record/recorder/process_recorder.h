#pragma once

#include <pthread.h>

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "record/recorder/captured_collectives.h"
#include "record/recorder/definitions.h"
#include "record/recorder/recorder.h"
#include "record/recorder/thread_recorder.h"
#include "record/sources/interface/source_set.h"

namespace gpurec::recorder {

// The one Recorder of a process, which the SDK uses too. It writes to the ring of `gpurec run`,
// which it makes when there is first something to record, and to that of a session. It sees itself
// through fork and exit. Ownership: never destroyed. Threads: any.
class ProcessRecorder final : public Recorder {
 public:
  static ProcessRecorder& Get() noexcept { return *instance; }

  // This thread's recorder, with the clock set. Null only if there is no memory for one.
  static ThreadRecorder* Thread() noexcept {
    ThreadRecorder* thread = ConnectedThread();
    return thread != nullptr ? thread : Get().ConnectThread();
  }

  // The same, but null if that would take any work.
  static ThreadRecorder* ConnectedThread() noexcept {
    ThreadRecorder* thread = presence.recorder;
    if (thread != nullptr && thread->generation() == generation.load(std::memory_order_relaxed))
        [[likely]] {
      return thread;
    }
    return nullptr;
  }

  // Whether `gpurec run` started this process.
  bool launched() const { return !run_path_.empty(); }

  // Whether there is a ring for it.
  bool ConnectToRun() noexcept;

  // Only after that has been true.
  const ring::RingDirectory* run_directory() const { return directory_ ? &*directory_ : nullptr; }

  // In a process that no run records: lets backends load from now on, and has them record nothing.
  void ShutOutBackends() noexcept;
  void Configure(const ring::Settings& settings) noexcept { settings_ = settings; }  // Only then.
  void AdmitBackends();  // Throws std::bad_alloc.
  bool has_backends() const { return launched() || for_sessions_; }

  // Takes pauses from `manifest`, whose address must stay valid for ever, or with null from nobody.
  void Follow(ring::Manifest* manifest) noexcept;

  // Those that are part of this library, and those with all the backends that have joined.
  sources::SourceSet& own_sources() { return own_sources_; }
  sources::SourceSet& all_sources() { return sources_; }

  // Under `gpurec run` it is the whole run that pauses.
  void SetPaused(bool paused) noexcept;

  event::Origin Here() noexcept override;
  Annotator& annotations() noexcept override { return annotator_; }
  void Join(sources::Source& source) noexcept override { sources_.Add(source); }
  void PollSources() noexcept override;
  event::NameId Intern(std::string_view text) noexcept override;
  const char* TextOf(event::NameId id) noexcept override;
  event::DeviceId AddDevice(event::Device device) noexcept override;
  void NoteAlive() noexcept override;
  bool Begin(const event::Call& call) noexcept override;
  bool Begin(const event::Launch& launch) noexcept override;
  void End(const event::CallEnd& end) noexcept override;
  LentWriter LendWriter() noexcept override;
  void Report(const event::Kernel& kernel) noexcept override;
  void Report(const event::Transfer& transfer) noexcept override;
  void Report(const event::ClockError& error) noexcept override;
  void Report(const event::Progress& progress) noexcept override;
  void Report(const event::Spending& spending) noexcept override;
  std::span<std::atomic<uint64_t>> ProgressWords() noexcept override;
  void Report(const event::Scratch& scratch) noexcept override;
  void Report(const event::Collective& collective) noexcept override;
  void Capture(const event::Collective& collective,
               std::atomic<uint64_t>& sequence) noexcept override;
  bool HasCaptured(event::ZoneId zone) noexcept override { return captured_.Has(zone); }
  void Replay(std::span<const event::ZoneId> zones) noexcept override { captured_.Replay(zones); }
  event::PoolId AddPool(event::Pool pool) noexcept override;
  void FailToAllocate(event::PoolId pool, uint64_t bytes) noexcept override;
  MemoryLock LockMemory() noexcept override;
  event::AllocationId Allocate(const MemoryLock& held, event::PoolId pool, uint64_t address,
                               uint64_t bytes, event::Origin origin) noexcept override;
  void Free(const MemoryLock& held, event::AllocationId id) noexcept override;
  void Lose(event::LossKind kind, uint64_t count) noexcept override;

  // Past its kind's share of the limits, this gives the mark of a cut.
  event::SiteId AddSite(const SiteText& text) noexcept;
  SiteText Describe(event::SiteId id);  // Each of its texts ends in a zero, or is null.

  // Intern, for a name that the program has made up. Past their share it gives kNone.
  event::NameId InternLabel(std::string_view text) noexcept;

  // Likewise. kNone if the ring is full.
  event::PathId AddPath(event::PathId outer, event::SiteId site) noexcept;

  // For a frame that a sampler has seen, which could go on finding new ones for ever. Past their
  // share of the limits it gives kNone, unless that path is known.
  event::PathId AddSampledFrame(event::PathId outer, const SiteText& frame) noexcept;

  Launchers& launchers() { return launchers_; }

  void AddLabel(event::Label label, std::string_view name) noexcept;
  event::DeviceId FindGpu(uint32_t ordinal) noexcept;
  bool HasDevices() noexcept;
  bool HasNameWith(std::string_view part) noexcept;

  // Zones that need not nest. One that is recorded has room for its end, and one that is dropped is
  // counted once. BeginRange is false if it is not to be ended, and may throw std::bad_alloc.
  bool BeginRange(const event::RangeBegin& begin);
  void EndRange(event::ZoneId id) noexcept;
  bool IsOpen(event::ZoneId range) noexcept;  // False of one that was dropped.
  bool AddToRange(const event::ZoneRequest& request) noexcept;

  // For the source that has found an interpreter. Null if that cannot be read.
  void SetInterpreter(const Interpreter* interpreter) noexcept {
    interpreter_ = interpreter;
    refused_interpreter_ = interpreter == nullptr;
  }

  // Null unless its stacks are wanted and can be had.
  const Interpreter* interpreter() const {
    if (settings_.stacks == ring::Stacks::kNone) return nullptr;
    return interpreter_.load(std::memory_order_acquire);
  }

  // Whether there is one that cannot be read. Its native frames would tell nothing.
  bool refused_interpreter() const { return refused_interpreter_.load(std::memory_order_relaxed); }

  // Appends an event through one of the channels' own writers. False, with nothing counted, if the
  // first channel has no room; if only the copy has none, that counts it as `loss`.
  template <class Event>
  bool AppendInOrder(ring::RingWriter Channel::* writer, const Event& event,
                     event::LossKind loss) noexcept {
    const std::scoped_lock lock(mutex_);
    return AppendLocked(writer, event, loss);
  }

  // Returns what `work` does, which is given the channels under the lock: none, one, or one and its
  // copy.
  template <class Work>
  auto WithChannels(Work work) {
    const std::scoped_lock lock(mutex_);
    std::array<Channel*, 2> present{};
    size_t count = 0;
    for (const std::shared_ptr<Channel>& channel : channels_) {
      if (channel) present[count++] = channel.get();
    }
    return work(std::span(present).first(count));
  }

  // Throws std::bad_alloc.
  void AttachSession(ring::MappedRing mapped);

  // To its collector, the process then looks to have ended in this way.
  void DetachSession(event::Ending ending, int code) noexcept;

 private:
  enum Slot : uint8_t { kRun, kSession };

  struct OpenRange {
    event::SiteId site{};
    std::array<uint64_t, 2> channels{};  // The serials of those that have its begin.
  };

  ProcessRecorder();

  template <class Event>
  bool AppendLocked(ring::RingWriter Channel::* writer, const Event& event,
                    event::LossKind loss) noexcept {
    bool first = true;
    for (const std::shared_ptr<Channel>& channel : channels_) {
      if (!channel) continue;
      if (!(*channel.*writer).Append(event)) {
        if (first) return false;
        channel->Lose(loss, 1);
      }
      first = false;
    }
    return true;
  }

  // Counts it as `loss` if it finds no room.
  template <class Event>
  bool AppendOrLose(const Event& event, event::LossKind loss) noexcept {
    if (AppendLocked(&Channel::memory, event, loss)) return true;
    LoseLocked(loss, 1);
    return false;
  }

  void Tell(std::string_view text, event::NoteKind kind, Lasts lasts) noexcept override;
  void NoteGap(bool over) noexcept override;
  ThreadRecorder* ConnectThread() noexcept;
  ThreadRecorder* MakeThread() noexcept;
  void Enrol() noexcept;
  void StartOnce();
  void Adopt(ring::Manifest& manifest);
  void FollowLocked(ring::Manifest* manifest) noexcept;
  void OpenCaptureRange();
  event::SiteId AddSiteLocked(const SiteText& text);
  void Attach(Slot slot, ring::MappedRing mapped);
  void AfterForkInChild() noexcept;
  event::NameId AddName(std::string_view text);
  event::NameId AddLabelName(std::string_view text);
  bool TellChannels() noexcept;
  void LoseLocked(event::LossKind kind, uint64_t count) noexcept;
  template <class Define>
  auto Defining(Define define) noexcept;
  template <class Event>
  bool BeginCall(const Event& event) noexcept;
  template <class Event>
  void ReportOp(const Event& event) noexcept;

  [[gnu::constructor(101)]] static void Install();

  static inline constinit ProcessRecorder* instance = nullptr;

  // Advances whenever the channels change.
  static inline constinit std::atomic<uint64_t> generation = 1;

  std::string run_path_;
  pthread_key_t thread_end_{};
  std::atomic<uint64_t> zone_ids_ = 0;
  std::mutex mutex_;  // Held across fork, so that a child inherits no half-made ring.
  bool started_ = false;
  bool clock_set_ = false;
  std::optional<ring::RingDirectory> directory_;
  ring::Manifest* followed_ = nullptr;
  std::shared_ptr<CaptureZone> capture_;
  Annotator annotator_;
  CapturedCollectives captured_;
  std::atomic<bool> polled_ = false;
  std::atomic<bool> refused_interpreter_ = false;
  std::atomic<const Interpreter*> interpreter_ = nullptr;
  Time gap_start_;
  uint64_t allocations_ = 0;
  std::unordered_map<event::ZoneId, OpenRange> ranges_;
  Definitions definitions_;
  int64_t sampled_paths_ = 0;
  Time first_sampled_;
  Launchers launchers_;
  std::array<std::shared_ptr<Channel>, 2> channels_;
  sources::SourceSet own_sources_;
  sources::SourceSet sources_;
  std::atomic<bool> sources_started_ = false;  // By a run.
};

}  // namespace gpurec::recorder
