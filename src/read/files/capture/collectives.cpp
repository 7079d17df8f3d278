#include "read/files/capture/collectives.h"

#include <algorithm>

#include "base/number.h"
#include "base/text.h"

namespace gpurec::imports {

// "[0, 8, 16]", or for a long one "[0, 8, ..., 1016]".
const CollectiveCounter::List& CollectiveCounter::ListOf(event::NameId text) {
  const auto [known, is_new] = lists_.try_emplace(text);
  List& list = known->second;
  if (!is_new) return list;
  std::string words(dictionary_[text]);
  std::erase_if(words, [](char letter) { return letter == '[' || letter == ']' || letter == ' '; });
  for (const std::string& word : Split(words, ',')) {
    const std::optional<uint32_t> rank = ParseNumber<uint32_t>(word);
    list.is_whole &= rank.has_value();
    if (!rank) break;
    list.ranks.push_back(*rank);
  }
  return list;
}

event::Maybe CollectiveCounter::PlaceOf(std::optional<uint32_t> rank, const CommShape& shape) {
  const std::vector<uint32_t>& ranks = ListOf(shape.ranks).ranks;
  if (const auto found = std::ranges::find(ranks, rank); found != ranks.end())
    return event::ToMaybe(found - ranks.begin());
  const bool is_world = shape.ranks != event::NameId::kNone && shape.group_size != 0 &&
                        shape.group_size == world_size_;
  return is_world ? event::ToMaybe(rank) : event::Maybe::kUnknown;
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
  if (const List& list = ListOf(shape.ranks); collective.group_size == 0 && list.is_whole)
    collective.group_size = static_cast<uint32_t>(list.ranks.size());
  if (collective.member == event::Maybe::kUnknown) collective.member = PlaceOf(rank_, shape);
  if (shape.peer_is_of_job != 0) collective.peer = PlaceOf(event::ValueOf(shape.peer), shape);
  const std::optional<uint32_t> member = event::ValueOf(collective.member);
  if (event::IsMessage(shape.function) && collective.peer == event::Maybe::kUnknown && member &&
      collective.group_size == 2) {
    collective.peer = event::ToMaybe(1 - *member);
  }
  if (shape.group != 0) collective.sequence = ++sequences_[{shape.group, collective.lane()}];
  return collective;
}

}  // namespace gpurec::imports
