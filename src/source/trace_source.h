#pragma once

#include <optional>

#include "collector/leftovers.h"
#include "format/chunk_reader.h"
#include "model/run_replay.h"

namespace gpurec::source {

// One trace on its way into the model, a chunk at a time.
// Ownership: owns the open file; borrows `builder` and `decoder`.
// Threads: one at a time.
class TraceSource {
 public:
  enum class Rings : uint8_t {
    // What the run's rings still hold is moved into the file if its collector is dead, and
    // otherwise read along with it.
    kInclude,
    kIgnore,
  };

  // Throws Error if this is not a trace that we can read.
  TraceSource(File file, Rings rings, model::Builder& builder, format::Decoder& decoder);
  TraceSource(const TraceSource&) = delete;
  TraceSource& operator=(const TraceSource&) = delete;

  // False at the end of the file. If that grows, a later call goes on.
  bool Step();

  // Makes rows of what is in the rings and of all that is still open.
  void Finish();

  const model::RunReplay& replay() const { return replay_; }

 private:
  void IncludeRings();

  File file_;
  format::ChunkReader chunks_;
  model::RunReplay replay_;
  std::optional<collector::Leftovers> leftovers_;
};

}  // namespace gpurec::source
