#include "import/sorter.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <tuple>

#include "base/units.h"
#include "format/compression.h"

namespace gpurec::imports {
namespace {

constexpr size_t kBlockRecords = 1024;
constexpr size_t kPrefetched = 8;

// Up to here a vector grows as usual. Beyond, untouched pages cost less than copies.
constexpr size_t kSmall = 1024;

// With small pages, faults take a good part of an import's time.
template <class Item>
void Reserve(std::vector<Item>& items, size_t count) {
  constexpr size_t kHugePageBytes = 2 * kMiB;
  items.reserve(count);
  void* start = items.data();
  size_t size = count * sizeof(Item);
  if (std::align(kHugePageBytes, kHugePageBytes, start, size) != nullptr) {
    madvise(start, size - (size % kHugePageBytes), MADV_HUGEPAGE);
  }
}

}  // namespace

bool Sorter::Entry::operator<(const Entry& other) const {
  if (key.major != other.key.major) return key.major < other.key.major;
  return std::tie(key.minor, tie, index) < std::tie(other.key.minor, other.tie, other.index);
}

void Sorter::Add(const Key& key, const Record& record) {
  if (records_.size() == limit_) Spill();
  if (records_.size() == kSmall) {
    Reserve(records_, limit_);
    Reserve(entries_, limit_);
  }
  entries_.push_back({key, record.tie, static_cast<uint32_t>(records_.size())});
  records_.push_back(record);
  ++size_;
}

void Sorter::Drain(const std::function<void(const Key&, const Record&)>& take) {
  if (runs_.empty()) {
    Sort();
    for (size_t at = 0; at < entries_.size(); ++at) {
      __builtin_prefetch(
          &records_[entries_[std::min(at + kPrefetched, entries_.size() - 1)].index]);
      take(entries_[at].key, records_[entries_[at].index]);
    }
  } else {
    Spill();
    entries_.shrink_to_fit();
    records_.shrink_to_fit();
    Merge(take);
  }
  *this = Sorter(limit_);
}

// Files are made of long stretches that are in order, so it is quickest to merge those.
void Sorter::Sort() {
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

void Sorter::Spill() {
  Sort();
  Run& run = runs_.emplace_back();
  std::vector<Stored> block;
  for (const Entry& entry : entries_) {
    block.push_back({entry.key, records_[entry.index]});
    if (block.size() < kBlockRecords && &entry != &entries_.back()) continue;
    const ByteView bytes(reinterpret_cast<uint8_t*>(block.data()), block.size() * sizeof(Stored));
    run.push_back(spool_.Append(format::Compress(bytes, {})));
    block.clear();
  }
  entries_.clear();
  records_.clear();
}

void Sorter::Merge(const std::function<void(const Key&, const Record&)>& take) {
  struct Cursor {
    size_t next_block = 0;
    Bytes block;
    size_t offset = 0;
    Stored current;
  };
  std::vector<Cursor> cursors(runs_.size());
  std::vector<Entry> heap;
  const auto later = [](const Entry& one, const Entry& other) { return other < one; };
  const auto advance = [&](uint32_t run) {
    Cursor& cursor = cursors[run];
    if (cursor.offset == cursor.block.size()) {
      if (cursor.next_block == runs_[run].size()) return;
      format::Expand(spool_.Read(runs_[run][cursor.next_block++]), cursor.block);
      cursor.offset = 0;
    }
    std::memcpy(&cursor.current, &cursor.block[cursor.offset], sizeof(Stored));
    cursor.offset += sizeof(Stored);
    heap.push_back({cursor.current.key, cursor.current.record.tie, run});
    std::ranges::push_heap(heap, later);
  };

  for (uint32_t run = 0; run < runs_.size(); ++run) advance(run);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, later);
    const uint32_t run = heap.back().index;
    heap.pop_back();
    take(cursors[run].current.key, cursors[run].current.record);
    advance(run);
  }
}

}  // namespace gpurec::imports
