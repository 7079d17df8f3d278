#include "show/export/perfetto/subtracks.h"

#include <algorithm>

namespace gpurec::perfetto {

size_t Lanes::Begin(Time end) {
  if (open_.empty() || room_[1] < end) Grow();
  size_t node = 1;
  while (node < open_.size()) node = (2 * node) + (room_[2 * node] >= end ? 0 : 1);
  const size_t lane = node - open_.size();
  open_[lane].push_back(end);
  ends_.emplace(end, lane);
  UpdateRoom(lane);
  return lane;
}

void Lanes::UpdateRoom(size_t lane) {
  size_t node = open_.size() + lane;
  if (open_[lane].empty()) {
    room_[node] = Time::max();
  } else {
    room_[node] = nests_ ? open_[lane].back() : Time::min();
  }
  while ((node /= 2) > 0) room_[node] = std::max(room_[2 * node], room_[(2 * node) + 1]);
}

void Lanes::Grow() {
  open_.resize(std::max<size_t>(2 * open_.size(), 1));
  room_.assign(2 * open_.size(), Time::min());
  for (size_t lane = 0; lane < open_.size(); ++lane) UpdateRoom(lane);
}

}  // namespace gpurec::perfetto
