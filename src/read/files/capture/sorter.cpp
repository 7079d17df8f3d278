#include "read/files/capture/sorter.h"

#include <protozero/varint.hpp>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <tuple>
#include <utility>

#include "base/units.h"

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

// Neighbours in a run are much alike, so each is stored as a bit for every word that differs from
// the one before, and then those differences. zstd takes many times as long.
using Words = std::array<uint64_t, 10>;
constexpr size_t kMaxPackedBytes = (Words().size() + 1) * protozero::max_varint_length;

char* Pack(const Words& words, const Words& before, char* to) {
  uint64_t differing = 0;
  for (size_t at = 0; at < words.size(); ++at) differing |= uint64_t{words[at] != before[at]} << at;
  to += protozero::add_varint_to_buffer(to, differing);
  for (; differing != 0; differing &= differing - 1) {
    const auto at = static_cast<size_t>(std::countr_zero(differing));
    const auto change = static_cast<int64_t>(words[at] - before[at]);
    to += protozero::add_varint_to_buffer(to, protozero::encode_zigzag64(change));
  }
  return to;
}

// Turns `words` into the next.
void Unpack(const char*& from, const char* end, Words& words) {
  for (uint64_t differing = protozero::decode_varint(&from, end); differing != 0;
       differing &= differing - 1) {
    const int64_t change = protozero::decode_zigzag64(protozero::decode_varint(&from, end));
    words.at(static_cast<size_t>(std::countr_zero(differing))) += static_cast<uint64_t>(change);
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
    for (size_t at = 0; at < entries_.size(); ++at) take(entries_[at].key, RecordAt(at));
  } else {
    Spill();
    entries_.shrink_to_fit();
    records_.shrink_to_fit();
    Merge(take);
  }
  *this = Sorter(limit_);
}

// For a walk through the entries in their order.
const Record& Sorter::RecordAt(size_t entry) const {
  __builtin_prefetch(&records_[entries_[std::min(entry + kPrefetched, entries_.size() - 1)].index]);
  return records_[entries_[entry].index];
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
  std::vector<char> block(kBlockRecords * kMaxPackedBytes);
  char* end = block.data();
  Words before{};
  for (size_t at = 0; at < entries_.size(); ++at) {
    const auto words = std::bit_cast<Words>(Stored{entries_[at].key, RecordAt(at)});
    end = Pack(words, std::exchange(before, words), end);
    if ((at + 1) % kBlockRecords != 0 && at + 1 < entries_.size()) continue;
    const auto size = static_cast<size_t>(std::exchange(end, block.data()) - block.data());
    run.push_back(spool_.Append({reinterpret_cast<const uint8_t*>(block.data()), size}));
  }
  entries_.clear();
  records_.clear();
}

void Sorter::Merge(const std::function<void(const Key&, const Record&)>& take) {
  struct Cursor {
    size_t next_block = 0;
    Bytes block;
    const char* next = nullptr;
    const char* end = nullptr;
    Words current{};
  };
  std::vector<Cursor> cursors(runs_.size());
  std::vector<Entry> heap;
  const auto later = [](const Entry& one, const Entry& other) { return other < one; };
  const auto advance = [&](uint32_t run) {
    Cursor& cursor = cursors[run];
    if (cursor.next == cursor.end) {
      if (cursor.next_block == runs_[run].size()) return;
      cursor.block = spool_.Read(runs_[run][cursor.next_block++]);
      cursor.next = reinterpret_cast<const char*>(cursor.block.data());
      cursor.end = cursor.next + cursor.block.size();
    }
    Unpack(cursor.next, cursor.end, cursor.current);
    const auto [key, record] = std::bit_cast<Stored>(cursor.current);
    heap.push_back({key, record.tie, run});
    std::ranges::push_heap(heap, later);
  };

  for (uint32_t run = 0; run < runs_.size(); ++run) advance(run);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, later);
    const uint32_t run = heap.back().index;
    heap.pop_back();
    const auto [key, record] = std::bit_cast<Stored>(cursors[run].current);
    take(key, record);
    advance(run);
  }
}

}  // namespace gpurec::imports
