#pragma once

#include <functional>
#include <vector>

#include "base/spill_file.h"
#include "read/model/rows.h"

namespace gpurec::perfetto {

struct Record {
  // Of records that start together, these come in this order.
  enum class Type : uint8_t { kFlowStart, kCall, kSlice, kPoint };

  Time start;
  Time end;
  model::Id call = 0;
  uint64_t value = 0;  // A flow's id, or the bits of a point's value.
  uint32_t track = 0;
  uint32_t subject = 0;
  uint32_t arrival = 0;  // Set by the sorter.
  Type type{};
};

// Sorts any number of records in bounded memory: by start, then type, and then the longest first.
// Of slices that are alike in those, the last to come is first, as a zone's row follows its
// children's. Failures throw Error. Threads: one at a time.
class RecordSorter {
 public:
  explicit RecordSorter(size_t run_records = size_t{1} << 19) : run_records_(run_records) {}

  void Add(Record record);
  void Drain(const std::function<void(const Record&)>& visit);

 private:
  // A sorted series in the file, and the piece of it that is in memory.
  struct Run {
    uint64_t offset = 0;
    size_t unread = 0;
    std::vector<Record> piece;
    size_t next = 0;
  };

  void FinishRun();
  bool Refill(Run& run) const;

  size_t run_records_;
  uint32_t arrivals_ = 0;
  std::vector<Record> newest_;
  std::vector<Run> runs_;
  SpillFile file_;
};

}  // namespace gpurec::perfetto
