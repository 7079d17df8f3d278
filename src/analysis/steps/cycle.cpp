#include "analysis/steps/cycle.h"

#include <algorithm>
#include <map>
#include <vector>

#include "base/flat_map.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kFewestRounds = 3;
constexpr size_t kFewestBursts = 5;
constexpr size_t kFewestOperations = 8;
constexpr size_t kRoundsSampled = 64;
constexpr Duration kShortestPause = std::chrono::microseconds(200);

// The layers of a model repeat too, but the round that holds the rest of the step is longer.
constexpr double kLeastRegularity = 0.75;
constexpr double kRegularitySlack = 0.02;

struct Candidate {
  Cycle cycle;
  std::vector<size_t> places;  // Of the anchor.
  double regularity = 0;  // The share of the operations that are in rounds of the usual length.
};

const model::Name* NameAt(std::span<const Work> work, size_t index) {
  return work[index].bucket->name;
}

bool Near(size_t length, size_t usual) {
  return std::max(length, usual) - std::min(length, usual) <= usual / 20;
}

std::vector<Candidate> Candidates(std::span<const Work> work) {
  std::vector<Candidate> candidates;
  FlatMap<uint64_t, size_t> by_names;
  const auto note = [&](size_t index, std::optional<const model::Name*> after) {
    const model::Name* anchor = NameAt(work, index);
    const uint64_t key = (SlotOf(anchor) << 32) | (after ? SlotOf(*after) + 1 : 0);
    const auto [entry, fresh] = by_names.try_emplace(key, candidates.size());
    if (fresh) candidates.push_back({.cycle = {.anchor = anchor, .after = after}});
    candidates[entry->second].places.push_back(index);
  };
  for (size_t index = 0; index < work.size(); ++index) {
    // A step does not begin in the middle of a graph, whatever repeats in it.
    if (work[index].continues_replay) continue;
    note(index, std::nullopt);
    if (index + 1 < work.size()) note(index, NameAt(work, index + 1));
  }
  return candidates;
}

void Measure(Candidate& candidate, size_t operations) {
  const std::vector<size_t>& places = candidate.places;
  if (places.size() < kFewestRounds) return;
  std::vector<size_t> lengths;
  for (size_t round = 1; round < places.size(); ++round) {
    lengths.push_back(places[round] - places[round - 1]);
  }
  const auto middle = lengths.begin() + (std::ssize(lengths) / 2);
  std::ranges::nth_element(lengths, middle);
  const size_t usual = candidate.cycle.length = *middle;
  size_t rounds = 1;
  size_t regular = 0;
  for (const size_t length : lengths) {
    if (!Near(length, usual)) continue;
    ++rounds;
    regular += length;
  }
  if (rounds < kFewestRounds || regular + usual < std::max(operations / 2, kFewestOperations)) {
    return;
  }
  // The first round may do more than the others, as when it makes an optimizer's state.
  size_t reach = places.back() - places.front();
  if (const size_t first = places[1] - places[0]; !Near(first, usual)) reach -= first;
  candidate.regularity = static_cast<double>(regular) / static_cast<double>(reach);
}

// Rounds of one length might still be chance.
bool RoundsAreAlike(std::span<const Work> work, const std::vector<size_t>& places) {
  const size_t middle = places.size() / 2;
  std::map<const model::Name*, int64_t> surplus;
  for (size_t index = places[middle - 1]; index < places[middle + 1]; ++index) {
    surplus[NameAt(work, index)] += index < places[middle] ? 1 : -1;
  }
  size_t unlike = 0;
  for (const auto& [name, count] : surplus) unlike += static_cast<size_t>(std::abs(count));
  return unlike <= (places[middle + 1] - places[middle - 1]) / 4;
}

// A loop of trifles after the real work is not the main loop.
bool HoldsTheWork(std::span<const Work> work, const std::vector<size_t>& places) {
  Duration inside{};
  Duration all{};
  for (size_t index = 0; index < work.size(); ++index) {
    const Duration length = work[index].end - work[index].start;
    Accumulate(all, length);
    if (places.front() <= index && index <= places.back()) Accumulate(inside, length);
  }
  return inside >= all / 20;
}

// A round begins after its longest gap, if one stands out. If not, it begins as the first one did.
size_t LeadOf(std::span<const Work> work, const Candidate& candidate) {
  const std::vector<size_t>& places = candidate.places;
  const size_t length = candidate.cycle.length;
  const size_t rounds = std::min(places.size() - 1, kRoundsSampled);
  std::vector<Duration> usual_gaps(length);
  std::vector<Duration> gaps;
  for (size_t lead = 0; lead < length; ++lead) {
    gaps.clear();
    for (const size_t place : std::span(places).last(rounds)) {
      gaps.push_back(place > lead ? work[place - lead].start - work[place - lead - 1].end
                                  : Duration());
    }
    std::ranges::nth_element(gaps, gaps.begin() + (std::ssize(gaps) / 2));
    usual_gaps[lead] = gaps[gaps.size() / 2];
  }
  const auto widest = std::ranges::max_element(usual_gaps);
  const auto rivals =
      std::ranges::count_if(usual_gaps, [&](auto gap) { return gap >= *widest / 2; });
  if (rivals == 1) return static_cast<size_t>(widest - usual_gaps.begin());

  size_t lead = 0;
  while (lead + 1 < length && lead < places[0] &&
         NameAt(work, places[0] - lead - 1) == NameAt(work, places[1] - lead - 1)) {
    ++lead;
  }
  return lead;
}

// A few kernels over and over, in bursts of one length, are steps of a burst each. A busy host
// pauses a program at about equal intervals too, but only a loop does so after just as many kernels
// time and again.
std::optional<Cycle> FindBursts(std::span<const Work> work, size_t inner_length) {
  std::vector<Duration> gaps;
  for (size_t index = 1; index < work.size(); ++index) {
    gaps.push_back(work[index].start - work[index - 1].end);
  }
  std::vector<Duration> sorted = gaps;
  std::ranges::nth_element(sorted, sorted.begin() + (std::ssize(sorted) / 4));
  const Duration pause = std::max(kShortestPause, Scaled(sorted[sorted.size() / 4], 10));
  std::map<size_t, size_t> bursts;  // How many there are of each length.
  for (size_t begin = 0, end = 1; end <= work.size(); ++end) {
    if (end < work.size() && gaps[end - 1] < pause) continue;
    ++bursts[end - begin];
    begin = end;
  }
  const double most = kLeastRegularity * static_cast<double>(work.size());
  for (const auto& [length, count] : bursts) {
    if (length > inner_length && count >= kFewestBursts &&
        static_cast<double>(length * count) >= most) {
      return Cycle{.pause = pause, .length = length};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Cycle> FindCycle(std::span<const Work> work) {
  std::vector<Candidate> candidates = Candidates(work);
  double best = kLeastRegularity;
  for (Candidate& candidate : candidates) {
    Measure(candidate, work.size());
    best = std::max(best, candidate.regularity);
  }
  const double least = std::max(best - kRegularitySlack, kLeastRegularity);
  std::erase_if(candidates, [&](const Candidate& each) { return each.regularity < least; });
  if (candidates.empty()) return std::nullopt;
  const Candidate& chosen = *std::ranges::min_element(candidates, {}, [](const Candidate& each) {
    return std::tuple(each.cycle.length, each.cycle.after.has_value(), 1 - each.regularity);
  });
  if (!RoundsAreAlike(work, chosen.places) || !HoldsTheWork(work, chosen.places)) {
    return std::nullopt;
  }
  Cycle cycle = chosen.cycle;
  if (cycle.length < kFewestOperations) {
    if (const std::optional<Cycle> bursts = FindBursts(work, cycle.length)) return bursts;
  }
  cycle.lead = LeadOf(work, chosen);
  cycle.first = chosen.places[0] - std::min(cycle.lead, chosen.places[0]);
  return cycle;
}

}  // namespace gpurec::analysis
