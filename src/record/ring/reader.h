#pragma once

#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include "base/file.h"
#include "record/ring/layout.h"

namespace gpurec::ring {

// A stretch of whole records in one block.
struct Extent {
  uint32_t slot = 0;
  uint64_t sequence = 0;
  uint32_t begin = 0;
  uint32_t end = 0;
  bool sealed = false;  // Nothing will follow it in the block.
};

// A copy of one.
struct Piece {
  Extent extent;
  Bytes records;
  bool intact = false;  // If not, the collector freed the block in the meantime.
};

// Takes records out of a ring, trusting none of its bytes.
// Ownership: borrows the ring.
// Threads: any number of readers may look, but only one may call Release and Acknowledge.
class RingReader {
 public:
  explicit RingReader(const Ring& ring) : ring_(ring) {}

  // What is not yet in the trace, in an order that can be replayed: each thread's records follow
  // one another, and whatever a record refers to comes before it or was collected earlier.
  std::vector<Extent> Unread() const;

  // False if the collector has freed the block in the meantime.
  bool Copy(const Extent& extent, Bytes& into) const;

  // Calls `visit` with a copy of each of those in turn, which is valid for that call.
  void ForEachUnread(const std::function<void(const Piece&)>& visit) const;

  // Says that `extent` is in the trace, and frees its block if that is sealed.
  void Release(const Extent& extent) const;

  // The share of the blocks that wait only for the collector, from 0 to 1.
  double Backlog() const;

  // Every kind of loss that has happened.
  std::vector<event::Loss> Losses() const;

  // Says that `loss` is in the trace, so the next of its kind starts a new stretch of time.
  void Acknowledge(const event::Loss& loss) const;

  // The errno of what keeps the ring smaller than was asked, or 0.
  int Hindrance() const { return ring_.header->hindrance; }

  // Set once the process has run its exit handlers or stopped its session.
  std::optional<event::ProcessEnd> Exit() const;

  // When the process last said that it was running, if it says so at all.
  std::optional<Time> LastAlive() const;

  // The last marks that its streams passed.
  std::vector<event::Progress> LastProgress() const;

 private:
  void FindUnread(Family family, std::vector<Extent>& extents) const;

  Ring ring_;
};

template <class Event>
bool LoadRecord(ByteView bytes, Event& event) {
  if (bytes.size() != sizeof(Event)) return false;
  std::memcpy(&event, bytes.data(), sizeof(Event));
  return true;
}

bool LoadRecord(ByteView bytes, event::Name& name);
bool LoadRecord(ByteView bytes, event::CounterSection& piece);
bool LoadRecord(ByteView bytes, event::ZoneRequest& request);

// Calls `visit` with each event in a copy of an extent, and `turn` with a thread's id before each
// series of its events. Stops, with false, at a damaged record.
template <class Turn, class Visit>
bool ForEachRecord(ByteView records, Turn&& turn, Visit&& visit) {
  std::optional<uint32_t> thread;
  while (records.size() >= sizeof(RecordHeader)) {
    RecordHeader header{};
    std::memcpy(&header, records.data(), sizeof(header));
    const size_t size = RecordBytes(header.size_bytes);
    if (size > records.size()) return false;
    if (std::exchange(thread, header.thread) != header.thread) turn(header.thread);
    bool loaded = false;
    const ByteView bytes = records.subspan(sizeof(header), header.size_bytes);
    const bool known = event::Recorded::WithType(header.type, [&](auto event) {
      loaded = LoadRecord(bytes, event);
      if (loaded) visit(event);
    });
    if (PlainLaunch plain; !known && header.type == PlainLaunch::kType) {
      loaded = LoadRecord(bytes, plain);
      if (loaded) visit(plain.Expand());
    }
    if (!loaded) return false;
    records = records.subspan(size);
  }
  return records.empty();
}

}  // namespace gpurec::ring
