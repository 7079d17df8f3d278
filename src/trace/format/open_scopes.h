#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/event/events.h"

namespace gpurec::format {

// Ids rise, so the lowest are the oldest.
template <class Id, class Item>
std::vector<Id> OldestFirst(const std::unordered_map<Id, Item>& items) {
  std::vector<Id> ids;
  ids.reserve(items.size());
  for (const auto& [id, item] : items) ids.push_back(id);
  std::ranges::sort(ids);
  return ids;
}

// Takes out all but the newest `keep`, and calls `visit(id, item)` for each, the oldest first.
template <class Id, class Item, class Visit>
void ShedOldest(std::unordered_map<Id, Item>& items, size_t keep, Visit visit) {
  for (const Id id : OldestFirst(items)) {
    if (items.size() <= keep) break;
    visit(id, items.extract(id).mapped());
  }
}

// Events that wait for another with their id to end them.
template <class Item, class Id>
class OpenById {
 public:
  explicit OpenById(size_t limit) : limit_(limit) {}

  // Returns those that it gives up on, which is the oldest quarter when it is over its limit.
  std::vector<Item> Add(Id id, const Item& item) {
    items_.insert_or_assign(id, item);
    if (items_.size() <= limit_) [[likely]] {
      return {};
    }
    std::vector<Item> shed;
    ShedOldest(items_, limit_ * 3 / 4, [&](Id, const Item& oldest) { shed.push_back(oldest); });
    return shed;
  }

  bool Has(Id id) const { return items_.contains(id); }

  std::optional<Item> Take(Id id) {
    const auto found = items_.find(id);
    if (found == items_.end()) return std::nullopt;
    const Item item = found->second;
    items_.erase(found);
    return item;
  }

  // The oldest first.
  template <class Visit>
  void ForEach(Visit visit) const {
    for (const Id id : OldestFirst(items_)) visit(items_.at(id));
  }

  void Clear() { items_ = {}; }

 private:
  size_t limit_;
  std::unordered_map<Id, Item> items_;
};

// The zones that are open on each thread.
class OpenZones {
 public:
  using Stack = std::vector<event::ZoneBegin>;

  // More than a recorder makes. Past it a thread's outermost zone is forgotten.
  static constexpr size_t kMaxDepth = 1024;

  // Later calls are about this thread.
  void Select(uint32_t thread) {
    if (thread == thread_) return;
    if (!current_.empty()) others_[thread_].swap(current_);
    thread_ = thread;
    if (const auto found = others_.find(thread); found != others_.end()) {
      current_ = std::move(found->second);
      others_.erase(found);
    }
  }

  void Begin(const event::ZoneBegin& begin) {
    if (current_.size() == kMaxDepth) [[unlikely]] {
      current_.erase(current_.begin());
    }
    current_.push_back(begin);
  }

  // The innermost is last.
  const Stack& current() const { return current_; }

  void End() {
    if (!current_.empty()) current_.pop_back();
  }

  // Calls `visit(thread, stack)` for each thread that has any.
  template <class Visit>
  void ForEach(Visit visit) const {
    for (const auto& [thread, stack] : others_) visit(thread, stack);
    if (!current_.empty()) visit(thread_, current_);
  }

  void Clear() {
    current_.clear();
    others_ = {};
  }

 private:
  uint32_t thread_ = 0;
  Stack current_;
  std::unordered_map<uint32_t, Stack> others_;
};

struct OpenGpuZone {
  event::GpuZoneBegin begin;
  uint32_t thread = 0;
};

// The requests that open zones work for.
class OpenRequests {
 public:
  static constexpr size_t kMaxCount = size_t{1} << 17;

  using Ids = std::vector<std::string>;

  // False if there are too many.
  bool Add(const event::ZoneRequest& request) {
    if (count_ == kMaxCount) return false;
    ++count_;
    by_zone_[request.zone].emplace_back(request.id.substr(0, event::ZoneRequest::kMaxBytes));
    return true;
  }

  bool empty() const { return count_ == 0; }

  Ids Of(event::ZoneId zone) const {
    const auto found = by_zone_.find(zone);
    return found != by_zone_.end() ? found->second : Ids();
  }

  Ids Take(event::ZoneId zone) {
    auto node = by_zone_.extract(zone);
    if (!node) return {};
    count_ -= node.mapped().size();
    return std::move(node.mapped());
  }

 private:
  std::unordered_map<event::ZoneId, Ids> by_zone_;
  size_t count_ = 0;
};

// What the SDK's events leave open at one point in the events of one process.
// Threads: one at a time.
struct OpenScopes {
  static constexpr size_t kMaxGpuZones = size_t{1} << 17;

  // As a range, or on the selected thread. A session may have begun after it did.
  bool IsOpen(event::ZoneId zone) const {
    return ranges.Has(zone) || std::ranges::count(zones.current(), zone, &event::ZoneBegin::id) > 0;
  }

  OpenZones zones;
  OpenRequests requests;
  OpenById<OpenGpuZone, event::ZoneId> gpu_zones{kMaxGpuZones};
  OpenById<event::RangeBegin, event::ZoneId> ranges{kMaxGpuZones};
};

}  // namespace gpurec::format
