#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "read/replay/process_replay.h"
#include "trace/format/chunk.h"
#include "trace/format/decoder.h"

namespace gpurec::model {

// Turns the chunks of one trace into rows. A chunk takes no longer for there being many processes,
// and of one that has ended only its row is kept.
// Ownership: borrows `builder` and `decoder`, which several replays may share.
// Threads: one at a time.
class RunReplay {
 public:
  // The most that a reader follows in one trace, and at one time. A note tells of any others.
  static constexpr size_t kMaxProcesses = size_t{1} << 22;
  static constexpr size_t kMaxLiveProcesses = size_t{1} << 17;

  using StrandObserver = std::function<void(uint32_t process, const format::Strand&)>;

  RunReplay(Builder& builder, format::Decoder& decoder, const std::string& path)
      : builder_(builder), decoder_(decoder), run_(builder.AddRun(path)) {}
  RunReplay(const RunReplay&) = delete;
  RunReplay& operator=(const RunReplay&) = delete;

  // A chunk that makes no sense counts as damage. Throws Error if it needs a later gpurec.
  void Feed(const format::Chunk& chunk, const StrandObserver& observer = {});

  void NoteDamage(uint64_t bytes);

  // The latest time in the chunks so far.
  Time position() const { return latest_ + shift_; }

  // No operation in the chunks to come should start before this. For a live run, `collected` is
  // when the collector had last looked at the rings, before the file was read to its end.
  Time Settled(Time collected = Time()) const;

  // In the live processes. Under a budget, a call may be all that shows of stuck work.
  std::vector<Awaited> ListAwaited() const;

  // The numbers of those that have not ended.
  std::set<uint32_t> LiveProcesses() const;

  bool HasEnded(uint32_t process) const { return ended_.contains(process); }

  size_t ended_count() const { return ended_.size(); }

  // The processes that ended a while ago, lost nothing, and are not the program itself.
  std::set<const Process*> ListForgettable();

  // Has the builder forget some of those.
  void Forget(const std::set<const Process*>& processes);

  // From here on, chunks give only endings and notes, and may be left out.
  void StopMakingRows();

  // What to add to a time in the file.
  Duration shift() const { return shift_; }

  void Finish();

  // For the decoder: the run's own events.
  void operator()(const event::Name& piece) { texts_.Add(piece); }
  void operator()(const event::RunStart& start);
  void operator()(const event::WallClock& pair);
  void operator()(const event::Note& note);
  void operator()(const event::Device& device);
  template <event::Sample Event>
  void operator()(const Event& sample);
  void operator()(const event::MetricSample& sample);
  void operator()(const event::KernelTotal& total);
  void operator()(const event::Trigger& trigger);
  void operator()(const event::Sighting& sighting);
  void operator()(const event::Loss& loss);
  void operator()(const event::ProcessEnd& end);
  void operator()(const event::RunEnd& end);

  // These are a process's, and mean nothing among the run's.
  template <class Event>
    requires(event::Recorded::kHas<Event> && !event::Sample<Event>)
  void operator()(const Event& /*event*/) {}
  void operator()(const OneOf<format::Strand, event::Symbol, event::Omission> auto& /*event*/) {}

 private:
  struct Live {
    Live(Builder& builder, const Run& run, const Duration& shift) : replay(builder, run, shift) {}

    ProcessReplay replay;
    std::optional<Time> earliest_start;  // As it stands in `earliest_starts_`.
  };

  struct Ended {
    Process* row = nullptr;
    uint64_t birth = 0;
  };

  void FeedProcess(const format::Chunk& chunk, const StrandObserver& observer);
  Live* Admit(uint32_t number);
  void Index(Live& process, std::optional<Time> earliest_start);
  void CountOps(uint64_t count);
  void Retire(uint32_t number);
  void ResolveEndings();
  void AddNote(std::string text);

  Builder& builder_;
  format::Decoder& decoder_;
  Run& run_;
  Duration shift_{};
  bool aligned_ = false;
  Time latest_;
  size_t segments_ = 0;
  Time first_segment_time_;  // Blank if that segment began the run.
  size_t earlier_kernels_ = 0;
  size_t triggers_ = 0;
  bool stopped_ = false;
  format::NameTexts texts_;
  std::set<event::NameId> notes_;
  std::map<uint32_t, event::NameId> sighted_;  // The command of each pid.
  std::map<event::DeviceId, const Device*> devices_;
  std::map<event::LossKind, Loss*> losses_;
  std::optional<uint32_t> program_pid_;
  std::map<uint32_t, Live> live_;  // These three by number.
  std::map<uint32_t, Ended> ended_;
  std::set<uint32_t> fed_since_damage_;
  std::multiset<Time> earliest_starts_;
  std::deque<std::pair<Time, uint64_t>> recent_;  // Chunks: `latest_` before, and operations.
  uint64_t recent_ops_ = 0;
  Time outrun_ = Time::min();  // So many operations have come since that none earlier is unread.
  std::optional<uint32_t> last_refused_;  // The highest number, so that none is taken up halfway.
  uint64_t refused_ = 0;
  bool sightings_cut_ = false;
  bool devices_cut_ = false;
};

}  // namespace gpurec::model
