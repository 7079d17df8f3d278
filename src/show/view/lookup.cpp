#include "show/view/lookup.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace gpurec::view {
namespace {

using model::TrackKind;

constexpr size_t kMaxLinked = 200;

}  // namespace

std::vector<bool> MatchLooks(const Index& index, std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  std::vector<bool> matches;
  matches.reserve(index.looks().size());
  for (const Look& look : index.looks()) matches.push_back(ContainsInAnyCase(look.name, lower));
  return matches;
}

std::optional<Found> FindNext(const Index& index, const std::vector<bool>& looks, Time time,
                              uint32_t track, Direction direction) {
  // Going back is going forward with every sign turned.
  using Key = std::pair<int64_t, int64_t>;
  const int64_t sign = direction == Direction::kForward ? 1 : -1;
  const Key after{sign * ToNs(time), sign * track};
  Key nearest{INT64_MAX, 0};
  std::optional<Found> found;
  if (std::ranges::count(looks, true) == 0) return found;
  for (uint32_t number = 0; number < index.tracks().size(); ++number) {
    const SliceList* list = index.SlicesOf(number);
    if (list == nullptr) continue;
    const auto may_be_nearer = [&](const SliceList::Block& block) {
      const auto [low, high] =
          std::minmax({sign * ToNs(block.extent.from), sign * ToNs(block.extent.to)});
      return high >= after.first && low <= nearest.first;
    };
    list->Scan(may_be_nearer, [&](const StoredSlice& slice) {
      const Key key{sign * ToNs(slice.start), sign * number};
      if (key <= after || key >= nearest || !looks[index.LookOf(slice.subject)]) return;
      nearest = key;
      found = {number, slice};
    });
  }
  return found;
}

std::optional<Found> FindLongest(const Index& index, uint32_t track, uint32_t look, Window window) {
  std::optional<Found> found;
  const SliceList* list = index.SlicesOf(track);
  if (list == nullptr) return found;
  Duration longest = Duration::min();
  list->ForEachIn(window, [&](const StoredSlice& slice) {
    if (slice.length() > window.length() || index.LookOf(slice.subject) != look) return;
    const Duration inside = std::min(slice.end, window.to) - std::max(slice.start, window.from);
    if (inside <= longest) return;
    longest = inside;
    found = {track, slice};
  });
  return found;
}

Linked FindLinked(const Index& index, const Found& end) {
  // A call is known by its process and its start, which saves storing an id with every slice.
  const model::Track& origin = index.tracks()[end.track];
  const bool from_call = origin.kind == TrackKind::kCalls;
  Linked linked;
  if (!from_call && !end.slice.launched) return linked;
  const Time launch = end.slice.launched.value_or(end.slice.start);
  for (uint32_t number = 0; number < index.tracks().size(); ++number) {
    const model::Track& track = index.tracks()[number];
    const SliceList* list = index.SlicesOf(number);
    if (list == nullptr || track.process != origin.process) continue;
    if ((track.kind == TrackKind::kCalls) == from_call) continue;
    list->Scan(
        [&](const SliceList::Block& block) {
          return (from_call ? block.launches : block.extent).Touches(launch, launch);
        },
        [&](const StoredSlice& slice) {
          const bool matches = from_call ? slice.launched == launch : slice.start == launch;
          if (matches && linked.count++ < kMaxLinked) linked.first.push_back({number, slice});
        });
  }
  return linked;
}

std::vector<LookTotal> AddUp(const Index& index, std::span<const uint32_t> tracks, Window window) {
  std::vector<LookTotal> totals(index.looks().size());
  for (const uint32_t track : tracks) {
    const SliceList* list = index.SlicesOf(track);
    if (list == nullptr) continue;
    list->ForEachIn(window, [&](const StoredSlice& slice) {
      const uint32_t look = index.LookOf(slice.subject);
      LookTotal& total = totals[look];
      total.look = look;
      ++total.count;
      Accumulate(total.total, std::min(slice.end, window.to) - std::max(slice.start, window.from));
      total.longest = std::max(total.longest, slice.length());
    });
  }
  std::erase_if(totals, [](const LookTotal& total) { return total.count == 0; });
  std::ranges::sort(totals, {},
                    [](const LookTotal& row) { return std::pair(-row.total, row.look); });
  return totals;
}

}  // namespace gpurec::view
