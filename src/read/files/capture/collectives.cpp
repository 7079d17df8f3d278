#include "read/files/capture/collectives.h"

#include "base/number.h"
#include "base/text.h"

namespace gpurec::imports {

// "[0, 8, 16]", or for a long one "[0, 8, ..., 1016]".
std::pair<uint32_t, event::Maybe> CollectiveCounter::SeatIn(event::NameId ranks) {
  const auto [known, is_new] = seats_.try_emplace(ranks);
  if (!is_new) return known->second;
  std::string text(dictionary_[ranks]);
  std::erase_if(text, [](char letter) { return letter == '[' || letter == ']' || letter == ' '; });
  auto& [size, member] = known->second;
  for (const std::string& word : Split(text, ',')) {
    const std::optional<uint32_t> rank = ParseNumber<uint32_t>(word);
    if (!rank) return known->second = {0, member};
    if (rank == rank_) member = event::ToMaybe(size);
    ++size;
  }
  return known->second;
}

event::Collective CollectiveCounter::Next(uint32_t shape_number) {
  const CommShape& shape = dictionary_.comm_shape(shape_number);
  event::Collective collective{
      .group = shape.group,
      .bytes = shape.bytes,
      .group_size = shape.group_size,
      .member = shape.member,
      .peer = shape.peer,
      .function = shape.function,
      .datatype = shape.datatype,
      .flags = static_cast<uint8_t>(shape.flags | event::Collective::kCounted)};
  const auto [listed, place] = SeatIn(shape.ranks);
  if (collective.group_size == 0) collective.group_size = listed;
  if (collective.member == event::Maybe::kUnknown) {
    const bool is_world = shape.ranks != event::NameId::kNone && shape.group_size != 0 &&
                          shape.group_size == world_size_;
    collective.member = is_world ? event::ToMaybe(rank_) : place;
  }
  const std::optional<uint32_t> member = event::ValueOf(collective.member);
  if (event::IsMessage(shape.function) && shape.peer == event::Maybe::kUnknown && member &&
      collective.group_size == 2) {
    collective.peer = event::ToMaybe(1 - *member);
  }
  if (shape.group != 0) collective.sequence = ++sequences_[{shape.group, collective.lane()}];
  return collective;
}

}  // namespace gpurec::imports
