#include "record/collector/live_allocations.h"

#include <algorithm>
#include <ranges>

namespace gpurec::collector {

void LiveAllocations::Add(const event::Alloc& alloc) {
  kept_.insert_or_assign(alloc.id, alloc);
  if (kept_.size() <= kMaxCount) return;
  std::vector<event::Alloc> all = All();
  const auto cut = all.begin() + (kMaxCount / 4);
  std::ranges::nth_element(all, cut, {},
                           [](const event::Alloc& one) { return std::pair(one.bytes, one.id); });
  for (const event::Alloc& small : std::span(all.begin(), cut)) {
    kept_.erase(small.id);
    lowest_omitted_ = std::min(lowest_omitted_, small.id);
    highest_omitted_ = std::max(highest_omitted_, small.id);
    ++omitted_;
  }
}

void LiveAllocations::Remove(event::AllocationId id) {
  if (kept_.erase(id) == 0 && omitted_ > 0 && lowest_omitted_ <= id && id <= highest_omitted_) {
    --omitted_;
  }
}

std::vector<event::Alloc> LiveAllocations::Sorted() const {
  std::vector<event::Alloc> all = All();
  std::ranges::sort(all, {}, &event::Alloc::id);
  return all;
}

std::vector<event::Alloc> LiveAllocations::All() const {
  const auto all = kept_ | std::views::values;
  return {all.begin(), all.end()};
}

}  // namespace gpurec::collector
