#include "show/export/perfetto/subtracks.h"

#include <algorithm>

namespace gpurec::perfetto {

size_t Subtracks::Begin(Time end) {
  if (open_.empty() || room_[1] < end) Grow();
  size_t node = 1;
  while (node < open_.size()) node = (2 * node) + (room_[2 * node] >= end ? 0 : 1);
  const size_t subtrack = node - open_.size();
  open_[subtrack].push_back(end);
  ends_.emplace(end, subtrack);
  UpdateRoom(subtrack);
  return subtrack;
}

void Subtracks::UpdateRoom(size_t subtrack) {
  size_t node = open_.size() + subtrack;
  if (open_[subtrack].empty()) {
    room_[node] = Time::max();
  } else {
    room_[node] = nests_ ? open_[subtrack].back() : Time::min();
  }
  while ((node /= 2) > 0) room_[node] = std::max(room_[2 * node], room_[(2 * node) + 1]);
}

void Subtracks::Grow() {
  open_.resize(std::max<size_t>(2 * open_.size(), 1));
  room_.assign(2 * open_.size(), Time::min());
  for (size_t subtrack = 0; subtrack < open_.size(); ++subtrack) UpdateRoom(subtrack);
}

}  // namespace gpurec::perfetto
