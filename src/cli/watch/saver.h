#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "cli/watch/planner.h"
#include "cli/watch/save_folder.h"
#include "cli/watch/voice.h"
#include "read/files/gpurec/follower.h"

namespace gpurec::cli {

// Writes saves on a thread of its own, so that a slow disk holds up nothing else. A save gets its
// name only once it is whole.
// Ownership: borrows `options` and `voice`.
// Threads: one caller at a time.
class Saver {
 public:
  struct Job {
    Plan plan;
    files::Follower::Excerpt excerpt;
    Duration epoch{};  // As in model::Catalog.
  };

  Saver(const SaveOptions& options, uint64_t run, Voice& voice);
  Saver(const Saver&) = delete;
  Saver& operator=(const Saver&) = delete;
  ~Saver();

  void Add(Job job);

  // Returns once every job is done.
  void Wait();

  // Fills in the saves, and the events that were skipped for lack of room or for a failure.
  void Count(report::SaveCounts& counts);

 private:
  enum class Outcome : uint8_t { kSaved, kNoRoom, kFailed };

  void Work();
  Outcome TryToSave(const Job& job);
  bool Save(const Job& job);
  std::string FreeName(const Job& job) const;
  void Note(const Job& job, Outcome outcome);

  const SaveOptions& options_;
  uint64_t run_;
  Voice& voice_;
  SaveFolder folder_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;  // The first stays until it is done.
  report::SaveCounts counts_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace gpurec::cli
