#pragma once

#include <protozero/varint.hpp>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <memory>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include "base/spill_file.h"

namespace gpurec {

// Sorts any number of items in bounded memory, by what their order() gives. Items that are equal
// keep their order. They are stored as bytes, so they have no padding. Failures throw Error.
// Threads: one at a time.
template <class Item>
class ExternalSort {
 public:
  static constexpr size_t kDefaultHeld = size_t{1} << 16;

  // Each time it has `held` items, it packs them away.
  explicit ExternalSort(size_t held = kDefaultHeld) : limit_(held) {}

  void Add(const Item& item);

  // Hands over every item, and leaves it empty.
  void Drain(const std::function<void(const Item&)>& take);

  uint64_t size() const { return size_; }

 private:
  static_assert(std::has_unique_object_representations_v<Item> && sizeof(Item) % 8 == 0);
  using Words = std::array<uint64_t, sizeof(Item) / 8>;
  using Run = std::vector<SpillFile::Place>;

  static constexpr size_t kBlockItems = 1024;

  // Up to here a vector grows as usual. Beyond, untouched pages cost less than copies.
  static constexpr size_t kSmall = 1024;

  struct Entry {
    [[no_unique_address]] decltype(Item().order()) order;
    uint32_t index = 0;  // Into `items_`; or while merging, of the run.

    bool operator<(const Entry& other) const {
      const auto sign = order <=> other.order;
      return sign != 0 ? sign < 0 : index < other.index;
    }
  };

  // With small pages, faults take a good part of an import's time.
  template <class T>
  static void Reserve(std::vector<T>& items, size_t count) {
    constexpr size_t kHugePageBytes = 2 * kMiB;
    items.reserve(count);
    void* start = items.data();
    size_t size = count * sizeof(T);
    if (std::align(kHugePageBytes, kHugePageBytes, start, size) != nullptr) {
      madvise(start, size - (size % kHugePageBytes), MADV_HUGEPAGE);
    }
  }

  // Neighbours in a run are much alike, so each is stored as a bit for every word that differs from
  // the one before, and then those differences. zstd takes many times as long.
  static char* Pack(const Words& words, const Words& before, char* to) {
    uint64_t differing = 0;
    for (size_t at = 0; at < words.size(); ++at)
      differing |= uint64_t{words[at] != before[at]} << at;
    to += protozero::add_varint_to_buffer(to, differing);
    for (; differing != 0; differing &= differing - 1) {
      const auto at = static_cast<size_t>(std::countr_zero(differing));
      const auto change = static_cast<int64_t>(words[at] - before[at]);
      to += protozero::add_varint_to_buffer(to, protozero::encode_zigzag64(change));
    }
    return to;
  }

  // Turns `words` into the next.
  static void Unpack(const char*& from, const char* end, Words& words) {
    for (uint64_t differing = protozero::decode_varint(&from, end); differing != 0;
         differing &= differing - 1) {
      const int64_t change = protozero::decode_zigzag64(protozero::decode_varint(&from, end));
      words.at(static_cast<size_t>(std::countr_zero(differing))) += static_cast<uint64_t>(change);
    }
  }

  // For a walk through the entries in their order.
  const Item& ItemAt(size_t entry) const {
    constexpr size_t kAhead = 8;
    __builtin_prefetch(&items_[entries_[std::min(entry + kAhead, entries_.size() - 1)].index]);
    return items_[entries_[entry].index];
  }

  void Sort();
  void Spill();
  void Merge(const std::function<void(const Item&)>& take);

  size_t limit_;
  uint64_t size_ = 0;
  std::vector<Entry> entries_;
  std::vector<Item> items_;
  std::vector<Run> runs_;
  SpillFile file_{SpillFile::kRoomy};
};

template <class Item>
void ExternalSort<Item>::Add(const Item& item) {
  if (items_.size() == limit_) Spill();
  if (items_.size() == kSmall) {
    Reserve(items_, limit_);
    Reserve(entries_, limit_);
  }
  entries_.push_back({item.order(), static_cast<uint32_t>(items_.size())});
  items_.push_back(item);
  ++size_;
}

template <class Item>
void ExternalSort<Item>::Drain(const std::function<void(const Item&)>& take) {
  if (runs_.empty()) {
    Sort();
    for (size_t at = 0; at < entries_.size(); ++at) take(ItemAt(at));
  } else {
    Spill();
    entries_.shrink_to_fit();
    items_.shrink_to_fit();
    Merge(take);
  }
  *this = ExternalSort(limit_);
}

// Traces are made of long stretches that are in order, so it is quickest to merge those.
template <class Item>
void ExternalSort<Item>::Sort() {
  std::vector<ptrdiff_t> ends;
  for (auto at = entries_.begin(); at != entries_.end();) {
    at = std::ranges::is_sorted_until(at, entries_.end(), std::less());
    ends.push_back(at - entries_.begin());
  }
  std::vector<Entry> merged(ends.size() > 1 ? entries_.size() : 0);
  for (; ends.size() > 1; entries_.swap(merged)) {
    if (ends.size() % 2 != 0) ends.push_back(ends.back());
    const auto all = entries_.begin();
    for (size_t pair = 0; pair < ends.size() / 2; ++pair) {
      const ptrdiff_t start = pair > 0 ? ends[pair - 1] : 0;
      const auto middle = all + ends[2 * pair];
      ends[pair] = ends[(2 * pair) + 1];
      std::ranges::merge(all + start, middle, middle, all + ends[pair], merged.begin() + start,
                         std::less());
    }
    ends.resize(ends.size() / 2);
  }
}

template <class Item>
void ExternalSort<Item>::Spill() {
  Sort();
  constexpr size_t kMaxPackedBytes = (Words().size() + 1) * protozero::max_varint_length;
  Run& run = runs_.emplace_back();
  std::vector<char> block(kBlockItems * kMaxPackedBytes);
  char* end = block.data();
  Words before{};
  for (size_t at = 0; at < entries_.size(); ++at) {
    const auto words = std::bit_cast<Words>(ItemAt(at));
    end = Pack(words, std::exchange(before, words), end);
    if ((at + 1) % kBlockItems != 0 && at + 1 < entries_.size()) continue;
    const auto size = static_cast<size_t>(std::exchange(end, block.data()) - block.data());
    run.push_back(file_.Append({reinterpret_cast<const uint8_t*>(block.data()), size}));
  }
  entries_.clear();
  items_.clear();
}

template <class Item>
void ExternalSort<Item>::Merge(const std::function<void(const Item&)>& take) {
  struct Cursor {
    size_t next_block = 0;
    Bytes block;
    const char* next = nullptr;
    const char* end = nullptr;
    Words current{};
  };
  std::vector<Cursor> cursors(runs_.size());
  const auto advance = [&](uint32_t run) -> std::optional<Entry> {
    Cursor& cursor = cursors[run];
    if (cursor.next == cursor.end) {
      if (cursor.next_block == runs_[run].size()) return std::nullopt;
      cursor.block = file_.Read(runs_[run][cursor.next_block++]);
      cursor.next = reinterpret_cast<const char*>(cursor.block.data());
      cursor.end = cursor.next + cursor.block.size();
    }
    Unpack(cursor.next, cursor.end, cursor.current);
    return Entry{std::bit_cast<Item>(cursor.current).order(), run};
  };

  const auto later = [](const Entry& one, const Entry& other) { return other < one; };
  std::priority_queue<Entry, std::vector<Entry>, decltype(later)> waiting;
  for (uint32_t run = 0; run < runs_.size(); ++run) {
    if (const std::optional<Entry> first = advance(run)) waiting.push(*first);
  }
  while (!waiting.empty()) {
    std::optional<Entry> next = waiting.top();
    waiting.pop();
    // A run often leads for many items, and these need not pass through the queue.
    do {
      take(std::bit_cast<Item>(cursors[next->index].current));
      next = advance(next->index);
    } while (next && (waiting.empty() || *next < waiting.top()));
    if (next) waiting.push(*next);
  }
}

}  // namespace gpurec
