#pragma once

#include <functional>
#include <vector>

#include "read/files/capture/record.h"
#include "read/files/capture/spool.h"

namespace gpurec::imports {

// Sorts any number of records in bounded memory. Records that are equal keep their order.
// Threads: one at a time.
class Sorter {
 public:
  static constexpr size_t kDefaultHeld = size_t{1} << 16;

  struct Key {
    int64_t major = 0;
    int64_t minor = 0;
  };

  // Each time it has `held` records, it packs them away.
  explicit Sorter(size_t held = kDefaultHeld) : limit_(held) {}

  void Add(const Key& key, const Record& record);

  // Hands over every record, by key and then by `tie`, and leaves the sorter empty.
  void Drain(const std::function<void(const Key&, const Record&)>& take);

  uint64_t size() const { return size_; }

 private:
  struct Entry {
    Key key;
    uint32_t tie = 0;
    uint32_t index = 0;  // Into `records_`; or while merging, of the run.

    bool operator<(const Entry& other) const;
  };

  struct Stored {
    Key key;
    Record record;
  };

  using Run = std::vector<Spool::Place>;

  const Record& RecordAt(size_t entry) const;
  void Sort();
  void Spill();
  void Merge(const std::function<void(const Key&, const Record&)>& take);

  size_t limit_;
  uint64_t size_ = 0;
  std::vector<Entry> entries_;
  std::vector<Record> records_;
  std::vector<Run> runs_;
  Spool spool_;
};

}  // namespace gpurec::imports
