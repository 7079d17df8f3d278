#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "record/collector/excerpt.h"
#include "record/ring/directory.h"
#include "trace/format/chunk_reader.h"

namespace gpurec::files {

// Gives each chunk of a live run once, from file to file as its trace is replaced. It keeps hold of
// the latest, even once `--keep` has dropped them. Failures throw Error.
// Ownership: borrows `directory`.
// Threads: one at a time.
class Follower {
 public:
  // As collector::WriteExcerpt takes it. Any thread may use it.
  struct Excerpt {
    std::vector<collector::StoredChunk> chunks;
    size_t first = 0;

    uint64_t bytes() const;
  };

  Follower(const ring::RingDirectory& directory, File trace);

  // Notices a new file. The collector waits for that, so it is due several times a second.
  void Look();

  // Nothing at the end of what has been written.
  std::optional<format::Chunk> Next();

  // Whether chunks were missed before the last one, which then begins a segment.
  bool TakeGap() { return std::exchange(gap_, false); }

  // Misses all up to the next segment.
  void Skip() { skipping_ = true; }

  // No excerpt will begin before `time`.
  void Release(Time time);

  // As much of that time as it has. Empty if it has none.
  Excerpt Cut(Time from, Time to) const;

 private:
  void MoveOn();

  const ring::RingDirectory& directory_;
  std::shared_ptr<const File> file_;
  std::unique_ptr<format::ChunkReader> reader_;
  std::deque<std::shared_ptr<const File>> later_;
  uint32_t restarts_ = 0;
  std::deque<collector::StoredChunk> kept_;  // The first is a segment's.
  int64_t latest_ns_ = 0;
  bool skipping_ = false;
  bool gap_ = false;

  // The last chunk of events, by which the place is found in the next file, and the bytes after it.
  std::optional<format::ChunkHeader> landmark_;
  uint64_t past_landmark_ = 0;
};

}  // namespace gpurec::files
