#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "read/replay/collective_replay.h"
#include "read/replay/process_context.h"
#include "trace/format/open_work.h"

namespace gpurec::model {

// The row of a launch, as it is with no result.
GpuOp RowOfLaunch(ProcessContext& context, const format::PendingLaunch& pending, OpState state);

// Dead reckoning, for the launches of one process that have a cohort. Each that was not timed is
// given its cohort's usual length and put in line on its stream, and the line is then fitted to the
// next fix: a sample, a mark with a time, or the end of a wait. What no fix or mark has shown to be
// over in the end is what a hang or a fault lies in.
// Ownership: borrows its arguments.
// Threads: one at a time.
class Reckoning {
 public:
  Reckoning(ProcessContext& context, CollectiveReplay& collectives)
      : context_(context), collectives_(collectives) {}

  // At the end of its call. It makes the row of one that is not `sampled`.
  void AddLaunch(const format::PendingLaunch& launch, Time returned, bool sampled);

  // For a stream, or with none for a device.
  void AddWait(const event::Call& call, Time returned);

  void AddResult(const format::PendingLaunch& launch, Time start, Time end);
  void Add(const event::Progress& progress);

  // For a sample that turned out to have no times. False if it is too late to make its row.
  bool Withdraw(const event::Launch& launch);

  // Makes the rows that no later event can change, given that the trace has been read up to `now`.
  void Settle(Time now);

  // Makes the rest. With `doubt`, it also tells the catalog what may never have ended.
  void Finish(bool doubt);

  // No row still to come starts before this.
  std::optional<Time> EarliestStart() const;

  // The call behind the first mark that each stream has yet to pass.
  std::vector<Id> Awaited() const;

 private:
  // A launch, or the end of a wait.
  struct Entry {
    Time order;  // A wait covers all that comes before it by this.
    Time returned;
    format::PendingLaunch launch;  // Of a wait, only the time.
    bool sampled = false;
    bool has_row = false;

    bool is_wait() const { return launch.launch.id == event::LaunchId::kNone; }
    bool is_marked() const { return (launch.launch.flags & event::Launch::kMarked) != 0; }
  };

  // What the GPU has told of one launch.
  struct Sighting {
    Time start;  // Of it, or of the mark ahead of it. Blank if that is not known, as is the next.
    Time end;
    Duration work{};
    bool ended = false;
    bool withdrawn = false;
  };

  struct Stream {
    std::deque<Entry> entries;  // Those that have rows come first.
    size_t with_rows = 0;
    size_t sorted = 0;
    Time free;  // When the work that has been placed ended.
  };

  struct Usual {
    Duration length{};
    uint32_t ops = 0;    // 0 until it has a sample.
    double weights = 0;  // Of all its samples but the first.
  };

  // The work before it had ended by `time`, and if the fix is `tight`, not long before.
  struct Fix {
    Time time;
    bool tight = false;
  };

  struct Slot {
    const Entry* entry = nullptr;
    Time start;
    Time end;
    Time latest_end;
    uint32_t ops = 0;  // 0 if its length is not known.
  };

  using Key = std::pair<event::DeviceId, event::StreamId>;

  static void Sort(Stream& stream);
  void SpreadWaits();
  const Sighting* SightingOf(const Entry& entry) const;
  bool NeedsRow(const Entry& entry) const;
  std::optional<Fix> FixAt(const Entry& entry) const;
  size_t CountEnded(const Stream& stream) const;
  void SweepSightings();
  void Advance(Stream& stream, Time horizon);
  void GiveUpOn(Stream& stream);
  void Place(Stream& stream, size_t count, Fix fix);
  size_t LineUp(const Stream& stream, size_t count);
  void Fit(size_t last_run, Fix fix);
  void Drop(Stream& stream, size_t count);
  GpuOp& AddRow(const Entry& entry);
  void EndGap();
  void ReportDoubt(const Key& key, const Stream& stream);

  ProcessContext& context_;
  CollectiveReplay& collectives_;
  std::map<Key, Stream> streams_;
  std::vector<Entry> waits_;  // Of this chunk.
  std::unordered_map<event::LaunchId, Sighting> sightings_;
  size_t next_sweep_ = 0;
  std::vector<Usual> usual_;  // By cohort.
  std::vector<Slot> slots_;
  std::optional<Gap> gap_;
};

}  // namespace gpurec::model
