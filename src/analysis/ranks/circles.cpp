#include "analysis/ranks/circles.h"

#include <algorithm>
#include <map>

#include "analysis/order.h"
#include "base/text.h"

namespace gpurec::analysis {
namespace {

using model::CommFunction;

constexpr size_t kProbes = 48;
constexpr int64_t kWidestShift = 32;

// Ends that are this close, beside their own spread, show that two clocks agree.
constexpr Duration kSameTime = std::chrono::microseconds(50);
constexpr Duration kSameSpread = std::chrono::microseconds(5);

const Part* FindPart(const Series& series, uint64_t sequence) {
  const auto found = std::ranges::lower_bound(series.parts, sequence, {}, &Part::sequence);
  return found != series.parts.end() && found->sequence == sequence ? &*found : nullptr;
}

// In an AllToAll and a Scatter the members have inputs of their own sizes.
bool MayBeTwins(const Part& one, const Part& other) {
  const bool is_even =
      one.function != CommFunction::kAllToAll && one.function != CommFunction::kScatter;
  return event::CounterpartOf(one.function) == other.function &&
         (!is_even || one.bytes == other.bytes || one.bytes == 0 || other.bytes == 0);
}

// How well two series end together at one shift.
struct Pairing {
  int64_t shift = 0;
  size_t pairs = 0;
  Duration offset{};
  Duration spread{};

  bool agrees() const { return pairs > 0 && abs(offset) <= kSameTime + (3 * spread); }
};

Pairing PairUp(const Series& lead, const Series& other, int64_t shift) {
  std::vector<Duration> distances;
  const size_t step = (lead.parts.size() / kProbes) + 1;
  for (size_t index = 0; index < lead.parts.size(); index += step) {
    const Part& part = lead.parts[index];
    const Part* twin = FindPart(other, part.sequence + static_cast<uint64_t>(shift));
    if (twin != nullptr && MayBeTwins(part, *twin)) distances.push_back(part.end - twin->end);
  }
  Pairing pairing{.shift = shift, .pairs = distances.size(), .offset = Median(distances)};
  for (Duration& distance : distances) distance = abs(distance - pairing.offset);
  std::ranges::sort(distances);
  if (!distances.empty()) pairing.spread = distances[distances.size() * 3 / 4];
  return pairing;
}

int64_t NearestShift(const Series& lead, const Series& other) {
  const Part& middle = lead.parts[lead.parts.size() / 2];
  const auto nearest = std::ranges::min_element(
      other.parts, {}, [&](const Part& part) { return abs(part.end - middle.end); });
  return static_cast<int64_t>(nearest->sequence - middle.sequence);
}

// Two recordings may have begun with different collectives, and by different clocks. The true
// partners end a steady time apart. Where a regular program leaves several such shifts, the clocks
// decide if they agree on one, and otherwise the ranks are taken to have recorded the same stretch.
int64_t ShiftBetween(const Series& lead, const Series& other) {
  if (lead.parts.empty() || other.parts.empty()) return 0;
  const Pairing unshifted = PairUp(lead, other, 0);
  const bool same_count = lead.count == other.count;
  if (same_count && unshifted.pairs > 0 && abs(unshifted.offset) + unshifted.spread <= kSameTime)
    return 0;
  std::vector pairings{unshifted,
                       PairUp(lead, other, static_cast<int64_t>(other.count - lead.count))};
  const int64_t nearest = NearestShift(lead, other);
  for (int64_t shift = nearest - kWidestShift; shift <= nearest + kWidestShift; ++shift)
    pairings.push_back(PairUp(lead, other, shift));
  const size_t most = std::ranges::max(pairings, {}, &Pairing::pairs).pairs;
  std::erase_if(pairings, [&](const Pairing& each) {
    return 2 * each.pairs < most && (each.pairs == 0 || abs(each.offset) > kSameTime);
  });
  const Duration least = std::ranges::min(pairings, {}, [&](const Pairing& each) {
                           return std::pair(2 * each.pairs < most, each.spread);
                         }).spread;
  // Where no shift fits well, the one that fits least badly does so by chance.
  const bool some_fit = least <= kSameTime + (lead.MedianLength() / 10);
  if (!some_fit && same_count) return 0;
  return std::ranges::min(pairings, {},
                          [&](const Pairing& each) {
                            return std::tuple(some_fit && each.spread > (2 * least) + kSameSpread,
                                              !each.agrees(), !same_count || each.shift != 0,
                                              abs(each.offset));
                          })
      .shift;
}

// The same for the series that meet. Those whose partner is not known have one of their own.
using CircleKey = std::tuple<uint64_t, CommFunction, event::Maybe, event::Maybe, size_t, bool>;

CircleKey CircleKeyOf(const Series& series, size_t rank) {
  const auto& [seat, lane, unused, counted] = series.key;
  const auto [function, peer] = lane;
  if (seat.group == 0) return {0, {}, {}, {}, SlotOf(series.parts.front().kernel), counted};
  if (!event::IsMessage(function)) return {seat.group, function, {}, {}, 0, counted};
  if (peer == event::Maybe::kUnknown || seat.member == event::Maybe::kUnknown)
    return {seat.group, function, peer, {}, rank + 1, counted};
  return function == CommFunction::kSend
             ? CircleKey(seat.group, function, seat.member, peer, 0, counted)
             : CircleKey(seat.group, CommFunction::kSend, peer, seat.member, 0, counted);
}

// A file may say of a pipeline's kernels only which group they are in.
bool PassesWorkOn(const Series& series) {
  const Part& part = series.parts.front();
  return series.one_way > 1 || (series.key.seat.group != 0 && series.count > 1 &&
                                part.function == CommFunction::kUnknown && part.kernel != nullptr &&
                                ContainsInAnyCase(part.kernel->text, "sendrecv"));
}

// The two ends of a pipeline have fewer kernels than its middle.
bool IsRing(const Circle& circle) {
  return circle.members.size() > 2 && std::ranges::all_of(circle.members, [&](const auto& member) {
           return member.series->count == circle.members.front().series->count;
         });
}

}  // namespace

void Circle::ForEachMeeting(const std::function<void(Meeting)>& visit) const {
  std::vector<const Part*> meeting(members.size());
  for (const Part& lead : members.front().series->parts) {
    if (!Series::IsKept(lead.sequence, stride)) continue;
    std::ranges::transform(members, meeting.begin(), [&](const Member& member) {
      return FindPart(*member.series, lead.sequence + member.shift);
    });
    visit(meeting);
  }
}

std::vector<Circle> FindCircles(std::span<const Communication* const> logs) {
  std::vector<Circle> circles;
  std::map<CircleKey, size_t> indexes;
  for (size_t rank = 0; rank < logs.size(); ++rank) {
    for (const Series& series : logs[rank]->series) {
      if (series.parts.empty()) continue;
      const auto [found, is_new] = indexes.try_emplace(CircleKeyOf(series, rank), circles.size());
      Circle& circle = is_new ? circles.emplace_back() : circles[found->second];
      circle.members.push_back({.rank = rank, .series = &series});
      circle.stride = std::max(circle.stride, series.stride);
      circle.size = circle.is_of_messages() ? 2 : std::max(circle.size, series.key.seat.size);
      circle.links_stages |= PassesWorkOn(series);
    }
  }
  // Kernels with no group are taken to be of all the ranks, unless some groups are smaller.
  const bool has_smaller_groups = std::ranges::any_of(circles, [&](const Circle& circle) {
    return circle.key().seat.group != 0 && !circle.is_of_messages() &&
           std::max<size_t>(circle.size, circle.members.size()) < logs.size();
  });
  for (Circle& circle : circles) {
    if (IsRing(circle)) circle.links_stages = false;
    circle.comparable = circle.key().seat.group != 0
                            ? circle.size == 0 || circle.members.size() <= circle.size
                            : !has_smaller_groups && circle.members.size() == logs.size();
    if (!circle.comparable || !circle.key().counted) continue;
    for (Circle::Member& member : std::span(circle.members).subspan(1))
      member.shift = static_cast<uint64_t>(ShiftBetween(*circle.members[0].series, *member.series));
  }
  return circles;
}

std::optional<Duration> ClockOffsetBetween(const Circle::Member& first,
                                           const Circle::Member& other) {
  const Pairing pairing = PairUp(*first.series, *other.series, static_cast<int64_t>(other.shift));
  return pairing.pairs > 0 ? std::optional(pairing.offset) : std::nullopt;
}

}  // namespace gpurec::analysis
