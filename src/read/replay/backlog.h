#pragma once

#include <bitset>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "base/spill_file.h"
#include "trace/format/launch_table.h"

namespace gpurec::model {

// The launches of a queue that is too deep to keep in memory. They wait in a temporary file for
// their results, which are quickest to serve in about the order of their ids.
// Threads: one at a time.
class Backlog {
 public:
  // Of one stream, while it has any here.
  struct Queue {
    // Whether later work on the stream has ended.
    bool HasOvertaken(const event::Launch& launch) const {
      return launch.ordering == event::Ordering::kInOrder && latest_ended > launch.time;
    }

    Time since;  // None of them was launched earlier.
    format::PendingLaunch newest;
    uint64_t count = 0;
    uint32_t taken = 0;
    Time latest_ended;  // When the latest launch that has ended was made.
  };

  using Queues = std::map<std::pair<event::DeviceId, event::StreamId>, Queue>;

  // False, with none of them kept, if there is no room or the file cannot be written.
  bool Add(std::span<format::PendingLaunch> launches);

  std::optional<format::PendingLaunch> Take(event::LaunchId id);

  void NoteEnded(const event::Launch& launch);

  // The oldest first.
  void TakeAll(const std::function<void(const format::PendingLaunch&)>& visit);

  bool empty() const { return batches_.empty(); }
  const Queues& queues() const { return queues_; }

 private:
  static constexpr size_t kBlockLaunches = 256;

  struct Block {
    // Its `offset` may then have become another block's.
    bool is_spent() const { return taken.count() == size; }

    event::LaunchId last{};
    uint64_t offset = 0;
    size_t size = 0;
    std::bitset<kBlockLaunches> taken;
  };

  // What one call added, by id.
  struct Batch {
    event::LaunchId first{};
    std::vector<Block> blocks;
    size_t left = 0;
  };

  Block Store(std::span<const format::PendingLaunch> launches);
  const std::vector<format::PendingLaunch>& Load(const Block& block);

  SpillFile file_;
  size_t slots_ = 0;              // In the file, each with room for a full block.
  std::vector<uint64_t> vacant_;  // The offsets of those that no block needs.
  std::list<Batch> batches_;
  Queues queues_;
  std::optional<uint64_t> loaded_offset_;
  std::vector<format::PendingLaunch> loaded_;
};

}  // namespace gpurec::model
