#pragma once

#include <vector>

#include "read/files/capture/capture.h"
#include "trace/format/encoder.h"

namespace gpurec::imports {

// Encodes the events of one process, and defines what they refer to when it is first used.
// Ownership: borrows `capture`.
// Threads: one at a time.
class ProcessWriter {
 public:
  using Store = std::function<void(const format::Chunk&)>;

  // `number` is the process's in the trace.
  ProcessWriter(Capture& capture, uint32_t number, Store store)
      : capture_(capture), number_(number), store_(std::move(store)) {}

  // The events that follow are this thread's.
  void Select(uint32_t tid) {
    if (tid != tid_) encoder_.Add(format::Strand{.thread = tid_ = tid});
  }

  template <class Event>
  void Add(const Event& event) {
    if (encoder_.empty()) encoder_.Add(format::Strand{.thread = tid_});
    encoder_.Add(event);
  }

  // Each of these returns its argument, once that is defined.
  event::NameId Use(event::NameId id);
  event::SiteId Use(event::SiteId id);
  event::PathId Use(event::PathId id);
  event::DeviceId Use(event::DeviceId id);
  event::PoolId Use(event::PoolId id);
  event::Origin Use(const event::Origin& origin);

  // Stores the events so far as a chunk, if there are any.
  void Flush();

 private:
  // Of the ids that are defined. 0 always is.
  class IdSet {
   public:
    // True if `id` is new.
    bool Insert(uint32_t id);

   private:
    std::vector<bool> has_{true};
  };

  void FlushIfFull();

  Capture& capture_;
  uint32_t number_;
  Store store_;
  format::Encoder encoder_;
  uint32_t tid_ = 0;
  IdSet names_;
  IdSet sites_;
  IdSet paths_;
  IdSet devices_;
  IdSet pools_;
};

}  // namespace gpurec::imports
