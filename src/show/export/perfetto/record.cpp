#include "show/export/perfetto/record.h"

#include <algorithm>
#include <tuple>

namespace gpurec::perfetto {
namespace {

constexpr size_t kPieceRecords = 1024;

bool IsBefore(const Record& a, const Record& b) {
  return std::tie(a.start, a.type, b.end, a.arrival) < std::tie(b.start, b.type, a.end, b.arrival);
}

std::span<uint8_t> BytesOf(std::vector<Record>& records) {
  return {reinterpret_cast<uint8_t*>(records.data()), records.size() * sizeof(Record)};
}

}  // namespace

void RecordSorter::Add(Record record) {
  ++arrivals_;
  record.arrival = record.type == Record::Type::kPoint ? arrivals_ : ~arrivals_;
  newest_.push_back(record);
  if (newest_.size() == run_records_) FinishRun();
}

void RecordSorter::Drain(const std::function<void(const Record&)>& visit) {
  FinishRun();
  const auto is_later = [](const Run* a, const Run* b) {
    return IsBefore(b->piece[b->next], a->piece[a->next]);
  };
  std::vector<Run*> heap;
  for (Run& run : runs_) {
    if (Refill(run)) heap.push_back(&run);
  }
  std::ranges::make_heap(heap, is_later);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, is_later);
    Run& run = *heap.back();
    visit(run.piece[run.next++]);
    if (run.next < run.piece.size() || Refill(run)) {
      std::ranges::push_heap(heap, is_later);
    } else {
      heap.pop_back();
    }
  }
}

void RecordSorter::FinishRun() {
  std::ranges::sort(newest_, IsBefore);
  runs_.push_back({.offset = file_.Append(BytesOf(newest_)), .unread = newest_.size()});
  newest_.clear();
}

bool RecordSorter::Refill(Run& run) const {
  run.piece.resize(std::min(run.unread, kPieceRecords));
  file_.Read(run.offset, BytesOf(run.piece));
  run.offset += BytesOf(run.piece).size();
  run.unread -= run.piece.size();
  run.next = 0;
  return !run.piece.empty();
}

}  // namespace gpurec::perfetto
