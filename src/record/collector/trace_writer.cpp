#include "record/collector/trace_writer.h"

#include <algorithm>
#include <utility>

namespace gpurec::collector {
namespace {

using format::ChunkType;

// Segments grow with their checkpoints, which so stay a small part of the trace.
constexpr uint64_t kSegmentPerCheckpoint = 16;

}  // namespace

TraceWriter::TraceWriter(Sink& sink, State state, uint64_t segment_target)
    : sink_(sink),
      state_(std::move(state)),
      segment_target_(segment_target),
      selected_(&state_.checkpoints[process_]) {
  if (state_.started) return;
  queue_.push_back({.bytes = format::Serialize(format::FileHeader())});
  StartSegment();
}

void TraceWriter::Select(uint32_t process) {
  if (process == process_) return;
  FinishChunk();
  process_ = process;
  selected_ = &state_.checkpoints[process];
}

void TraceWriter::FinishChunk(std::function<void()> stored) {
  if (!encoder_.empty()) Queue(encoder_.Finish(ChunkType::kEvents, process_));
  if (stored) queue_.push_back({.stored = std::move(stored)});
}

void TraceWriter::Drain() {
  while (!queue_.empty()) {
    if (!queue_.front().bytes.empty()) sink_.Append(queue_.front().bytes, queue_.front().dropped);
    const std::function<void()> stored = std::move(queue_.front().stored);
    queue_.pop_front();
    if (stored) stored();
  }
}

void TraceWriter::StartSegmentIfDue() {
  if (state_.segment_bytes >=
      std::max(segment_target_, checkpoint_bytes_ * kSegmentPerCheckpoint)) {
    StartSegment();
  }
}

void TraceWriter::StartAgain() {
  FinishChunk();
  for (Queued& queued : queue_) queued.bytes.clear();
  Drain();
  StartSegment();
}

void TraceWriter::Forget(uint32_t process) {
  if (process == process_) Select(format::kRunItself);
  if (keep_totals_)
    state_.checkpoints[process].MoveTotalsTo(state_.checkpoints[format::kRunItself]);
  state_.checkpoints.erase(process);
}

void TraceWriter::Queue(format::Chunk chunk) {
  if (dropped_ > 0) chunk.header.flags |= format::kChunkTruncated;
  if (std::exchange(notable_, false)) chunk.header.flags |= format::kChunkNotable;
  state_.latest_ns = std::max(state_.latest_ns, chunk.header.last_ns);
  queue_.push_back({.bytes = format::Serialize(chunk), .dropped = std::exchange(dropped_, 0)});
  state_.segment_bytes += queue_.back().bytes.size();
}

void TraceWriter::StartSegment() {
  FinishChunk();
  state_.segment_bytes = 0;
  Queue({.header = {.type = ChunkType::kSegment,
                    .first_ns = state_.latest_ns,
                    .last_ns = state_.latest_ns}});
  for (auto& [process, checkpoint] : state_.checkpoints) {
    if (keep_totals_) checkpoint.MoveTotalsTo(state_.checkpoints[format::kRunItself]);
  }
  for (const auto& [process, checkpoint] : state_.checkpoints) {
    const auto flush = [this, number = process] {
      if (!encoder_.empty()) Queue(encoder_.Finish(ChunkType::kCheckpoint, number));
    };
    checkpoint.Restate(encoder_, flush);
    flush();
  }
  checkpoint_bytes_ = state_.segment_bytes - sizeof(format::ChunkHeader);
}

}  // namespace gpurec::collector
