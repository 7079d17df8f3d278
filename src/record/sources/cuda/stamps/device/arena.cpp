#include "record/sources/cuda/stamps/device/arena.h"

#include <algorithm>

namespace gpurec::cuda::stamps {

Arena::Lease Arena::Lend(size_t count) {
  std::unique_lock lock(mutex_);
  const auto fit = std::ranges::find_if(
      free_, [&](const auto& each) { return each.second - each.first >= count; });
  if (fit == free_.end()) return nullptr;
  auto rest = free_.extract(fit);
  const size_t first = rest.key();
  rest.key() += count;
  if (rest.key() < rest.mapped()) free_.insert(std::move(rest));
  lock.unlock();
  return {new Stretch{first, count}, [this](const Stretch* stretch) {
            TakeBack(*stretch);
            delete stretch;
          }};
}

void Arena::TakeBack(Stretch stretch) {
  const std::scoped_lock lock(mutex_);
  size_t end = stretch.first + stretch.count;
  if (const auto next = free_.extract(end)) end = next.mapped();
  const auto later = free_.lower_bound(stretch.first);
  if (later != free_.begin() && std::prev(later)->second == stretch.first) {
    std::prev(later)->second = end;
  } else {
    free_.emplace(stretch.first, end);
  }
}

}  // namespace gpurec::cuda::stamps
