#pragma once

#include <deque>
#include <functional>
#include <map>

#include "record/collector/checkpoint.h"
#include "record/collector/sink.h"
#include "trace/format/chunk.h"
#include "trace/format/encoder.h"

namespace gpurec::collector {

// Writes events as chunks, and chunks as segments that each open with a checkpoint. A chunk that
// the sink refuses waits here for the next Drain.
// Ownership: borrows `sink`.
// Threads: one at a time.
class TraceWriter {
 public:
  static constexpr uint64_t kDefaultSegmentBytes = 2 * kMiB;

  // What a writer needs to carry on with a trace that another began.
  struct State {
    bool started = false;  // The file's header is written.
    uint64_t segment_bytes = 0;
    int64_t latest_ns = 0;                       // In any chunk so far.
    std::map<uint32_t, Checkpoint> checkpoints;  // By process number.
  };

  TraceWriter(Sink& sink, State state, uint64_t segment_target = kDefaultSegmentBytes);

  // Events go to this process from now on. Finishes any chunk of another.
  void Select(uint32_t process);

  // An event, or the strand of those that follow.
  template <class Event>
  void Add(const Event& event) {
    (*selected_)(event);
    encoder_.Add(event);
    if constexpr (std::is_same_v<Event, event::Note> || std::is_same_v<Event, event::ProcessEnd> ||
                  std::is_same_v<Event, event::RunEnd>) {
      notable_ = true;
    }
  }

  void Add(const event::Loss& loss) {
    dropped_ += loss.total - selected_->Lost(loss.kind);
    Add<event::Loss>(loss);
  }

  bool ChunkIsFull() const { return encoder_.IsFull(); }

  // Queues the events so far as a chunk. `stored` runs once all that is queued is in the sink.
  void FinishChunk(std::function<void()> stored = {});

  // Hands the queue to the sink. Throws the sink's SystemError, and keeps what was refused.
  void Drain();

  // Queues a new segment if this one has grown long enough. Nothing may be queued.
  void StartSegmentIfDue();
  void StartSegment();

  // The same, for a sink that has lost its past. What is queued is given up with that.
  void StartAgain();

  // Has checkpoints carry each kernel's totals, for a trace that will lose its past.
  void KeepTotals() { keep_totals_ = true; }

  // What has been added for a process, or for format::kRunItself.
  const Checkpoint& checkpoint(uint32_t process) { return state_.checkpoints[process]; }

  // Leaves an ended process out of later checkpoints.
  void Forget(uint32_t process);

 private:
  struct Queued {
    Bytes bytes;
    uint64_t dropped = 0;
    std::function<void()> stored;
  };

  void Queue(format::Chunk chunk);

  Sink& sink_;
  State state_;
  uint64_t segment_target_;
  uint64_t checkpoint_bytes_ = 0;
  uint32_t process_ = format::kRunItself;
  Checkpoint* selected_;
  format::Encoder encoder_;
  uint64_t dropped_ = 0;  // By the losses in `encoder_`.
  bool notable_ = false;  // Of `encoder_`, too.
  bool keep_totals_ = false;
  std::deque<Queued> queue_;
};

}  // namespace gpurec::collector
