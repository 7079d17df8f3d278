#pragma once

#include <vector>

#include "base/hash.h"
#include "trace/event/events.h"

namespace gpurec::format {

struct PendingLaunch {
  event::Launch launch;
  uint64_t tag = 0;
  uint32_t thread = 0;
  uint32_t received = 0;   // How many of its operations have reported back.
  bool overtaken = false;  // Later work on its stream has ended, so it is not still running.
};

// Pending launches by their ids. Every launch passes through here, so unlike std::unordered_map it
// neither allocates nor divides, and its entries lie side by side.
// Ownership: a pointer to an entry is valid until the next Add or Erase.
class LaunchTable {
 public:
  // Takes the place of any other with its id.
  void Add(const event::Launch& launch, uint32_t thread, uint64_t tag) {
    if (entries_.size() == buckets_.size() / 2) [[unlikely]] {
      Grow();
    }
    Index& link = LinkTo(*this, launch.id);
    if (link == kNone) {
      link = static_cast<Index>(entries_.size());
      entries_.emplace_back(launch, thread, tag, kNone);
    } else {
      entries_[link] = {launch, thread, tag, entries_[link].next};
    }
  }

  PendingLaunch* Find(event::LaunchId id) { return Find(*this, id); }
  const PendingLaunch* Find(event::LaunchId id) const { return Find(*this, id); }

  void Erase(event::LaunchId id) {
    Index& link = LinkTo(*this, id);
    const Index hole = link;
    if (hole == kNone) return;
    link = entries_[hole].next;
    if (&entries_[hole] != &entries_.back()) {
      LinkTo(*this, entries_.back().launch.id) = hole;
      entries_[hole] = entries_.back();
    }
    entries_.pop_back();
  }

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

  // In no order.
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  using Index = uint32_t;
  static constexpr Index kNone = UINT32_MAX;

  struct Entry : PendingLaunch {
    // So that it is made in place: a struct that is built and then copied stalls on its own stores.
    Entry(const event::Launch& made, uint32_t by, uint64_t with_tag, Index before)
        : PendingLaunch{.launch = made, .tag = with_tag, .thread = by}, next(before) {}

    Index next;  // In its bucket.
  };

  // Neighbouring ids get neighbouring buckets, or a deep queue would miss the cache at each launch.
  // Only the bits above those are scattered.
  size_t BucketOf(event::LaunchId id) const {
    const auto number = static_cast<uint64_t>(id);
    const uint64_t offset = ((number >> (64 - shift_)) * kGoldenRatio) >> shift_;
    return (number + offset) & (buckets_.size() - 1);
  }

  // What leads to the entry of `id`, or else the end of its bucket.
  static auto LinkTo(auto& table, event::LaunchId id) -> decltype(table.buckets_[0]) {
    auto* link = &table.buckets_[table.BucketOf(id)];
    while (*link != kNone && table.entries_[*link].launch.id != id) {
      link = &table.entries_[*link].next;
    }
    return *link;
  }

  static auto Find(auto& table, event::LaunchId id) -> decltype(table.entries_.data()) {
    const Index index = LinkTo(table, id);
    return index != kNone ? &table.entries_[index] : nullptr;
  }

  [[gnu::cold]] void Grow() {
    buckets_.assign(2 * buckets_.size(), kNone);
    --shift_;
    for (Index index = 0; Entry& entry : entries_) {
      entry.next = kNone;
      LinkTo(*this, entry.launch.id) = index++;
    }
  }

  std::vector<Entry> entries_;
  std::vector<Index> buckets_{kNone, kNone};
  int shift_ = 63;  // Leaves of a hash the number of its bucket.
};

}  // namespace gpurec::format
