#include "analysis/steps/cycle.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "analysis/order.h"
#include "analysis/steps/round.h"

namespace gpurec::analysis {
namespace {

using Launches = std::span<const Launch>;

constexpr size_t kFewestRounds = 3;
constexpr size_t kFewestBursts = 5;
constexpr size_t kFewestLaunches = 8;
constexpr size_t kRoundsSampled = 64;
constexpr Duration kShortestPause = std::chrono::microseconds(200);

// The layers of a model repeat too, but the round that holds the rest of the step is longer.
constexpr double kLeastRegularity = 0.75;
constexpr double kRegularitySlack = 0.02;
constexpr double kLeastLikeness = 0.75;

// How far a round's length may be from the usual. The second is tried if nothing fits the first,
// as when each batch size has kernels of its own and there are no stacks.
constexpr std::array kTolerances{0.05, 0.35};

struct Candidate {
  Anchor anchor;
  std::vector<uint32_t> places;
  size_t length = 0;
  size_t usual = 0;         // A round of the usual length, by the place that begins it.
  double regularity = 0;    // The share of the operations that are in rounds of that length.
  bool has_strays = false;  // It also comes where no round can have ended.

  Launches Round(Launches all, size_t round) const {
    return all.subspan(places[round], places[round + 1] - places[round]);
  }
};

struct AnchorHash {
  size_t operator()(const Anchor& anchor) const {
    return (reinterpret_cast<uintptr_t>(anchor.what) * kGoldenRatio) ^
           reinterpret_cast<uintptr_t>(anchor.before) ^ static_cast<size_t>(anchor.by);
  }
};

bool Near(size_t length, size_t usual, double tolerance) {
  const size_t apart = std::max(length, usual) - std::min(length, usual);
  return static_cast<double>(apart) <= tolerance * static_cast<double>(usual);
}

std::vector<Candidate> Candidates(Launches launches) {
  std::vector<Candidate> candidates;
  FlatMap<Anchor, size_t, AnchorHash> known;
  for (uint32_t index = 0; index < launches.size(); ++index) {
    for (const Anchor::By by :
         {Anchor::By::kPlace, Anchor::By::kName, Anchor::By::kPair, Anchor::By::kWait}) {
      const Anchor anchor =
          Anchor::Of(by, launches[index], index > 0 ? &launches[index - 1] : nullptr);
      if (anchor.what == nullptr) continue;
      const auto [entry, fresh] = known.try_emplace(anchor, candidates.size());
      if (fresh) candidates.push_back({.anchor = anchor});
      candidates[entry->second].places.push_back(index);
    }
  }
  std::erase_if(candidates, [](const auto& each) { return each.places.size() < kFewestRounds; });
  return candidates;
}

// What has come before a launch.
struct Tally {
  uint32_t visits = 0;  // How often the place has changed.
  uint64_t ops = 0;
};

// One for each launch, and one more.
std::vector<Tally> Tallies(Launches launches) {
  std::vector<Tally> tallies(1);
  for (const model::Path* before = nullptr; const Launch& launch : launches) {
    const bool moved = std::exchange(before, launch.place()) != launch.place() || before == nullptr;
    tallies.push_back({tallies.back().visits + uint32_t{moved}, tallies.back().ops + launch.ops});
  }
  return tallies;
}

// Rounds that are known by a place are measured in visits, since one line may launch more kernels
// for one shape than for another.
void MeasureCycle(Candidate& candidate, std::span<const Tally> tallies, double tolerance) {
  const std::vector<uint32_t>& places = candidate.places;
  const auto ops_in = [&](size_t round) {
    return tallies[places[round + 1]].ops - tallies[places[round]].ops;
  };
  std::vector<size_t> sizes(places.size() - 1);
  for (size_t round = 0; round < sizes.size(); ++round) {
    sizes[round] = candidate.anchor.by == Anchor::By::kPlace
                       ? tallies[places[round + 1]].visits - tallies[places[round]].visits
                       : places[round + 1] - places[round];
  }
  const size_t usual = Median(sizes);
  candidate.has_strays = std::ranges::min(sizes) < usual / 2;
  size_t rounds = 1;
  uint64_t regular = 0;
  for (size_t round = 0; round < sizes.size(); ++round) {
    if (!Near(sizes[round], usual, tolerance)) continue;
    ++rounds;
    regular += ops_in(round);
    const bool is_earlier = round <= sizes.size() / 2 || sizes[candidate.usual] != usual;
    if (sizes[round] == usual && is_earlier) candidate.usual = round;
  }
  candidate.length = places[candidate.usual + 1] - places[candidate.usual];
  candidate.regularity = 0;
  // What comes twice in a round, close together, has as many short rounds as usual ones.
  if (rounds < kFewestRounds || 5 * (rounds - 1) < 3 * sizes.size() ||
      regular + ops_in(candidate.usual) <
          std::max<uint64_t>(tallies.back().ops / 2, kFewestLaunches)) {
    return;
  }
  // The first round may do more than the others, as when it makes an optimizer's state.
  uint64_t reach = tallies[places.back()].ops - tallies[places.front()].ops;
  if (!Near(sizes[0], usual, tolerance)) reach -= ops_in(0);
  candidate.regularity = static_cast<double>(regular) / static_cast<double>(reach);
}

// The start of a round, as what its anchor's kind sees of it.
std::vector<const void*> Spell(Launches round, Anchor::By by) {
  constexpr size_t kLongestCompared = 512;
  std::vector<const void*> letters;
  for (const Launch* before = nullptr; const Launch& launch : round) {
    const Anchor seen = Anchor::Of(by == Anchor::By::kPlace ? by : Anchor::By::kName, launch,
                                   std::exchange(before, &launch));
    if (seen.what != nullptr && letters.size() < kLongestCompared) letters.push_back(seen.what);
  }
  return letters;
}

// Rounds of one length might still be chance, so most of two must come in the same order.
bool RoundsAreAlike(Launches launches, const Candidate& candidate, double tolerance) {
  // The neighbour of the nearer length, since the other may be a request's first round.
  const auto apart = [&](size_t round) {
    if (round >= candidate.places.size() - 1) return INT64_MAX;
    return std::abs(std::ssize(candidate.Round(launches, round)) -
                    static_cast<int64_t>(candidate.length));
  };
  const size_t neighbour = std::ranges::min({candidate.usual - 1, candidate.usual + 1}, {}, apart);
  const auto one = Spell(candidate.Round(launches, candidate.usual), candidate.anchor.by);
  const auto other = Spell(candidate.Round(launches, neighbour), candidate.anchor.by);
  std::vector<size_t> common(other.size() + 1);  // The longest subsequence, with each start of it.
  for (const void* letter : one) {
    for (size_t at = 1, diagonal = 0; at < common.size(); ++at) {
      const size_t longest =
          letter == other[at - 1] ? diagonal + 1 : std::max(common[at], common[at - 1]);
      diagonal = std::exchange(common[at], longest);
    }
  }
  return static_cast<double>(2 * common.back()) >=
         (kLeastLikeness - (tolerance / 2)) * static_cast<double>(one.size() + other.size());
}

// A loop of trifles after the real work is not the main loop.
bool HoldsTheWork(Launches launches, const Candidate& candidate) {
  Duration inside{};
  Duration all{};
  for (size_t index = 0; index < launches.size(); ++index) {
    const Duration length = launches[index].end - launches[index].start;
    Accumulate(all, length);
    if (candidate.places.front() <= index && index <= candidate.places.back()) {
      Accumulate(inside, length);
    }
  }
  return inside >= all / 20;
}

// `candidates` are regular enough, and the shortest first.
const Candidate& ChooseLoop(Launches launches, std::span<const Candidate> candidates) {
  const auto round_of = [&](const Candidate& each) { return each.Round(launches, each.usual); };
  const auto updates = [&](const Candidate& each) { return UpdatesAModel(round_of(each)); };
  const auto answers = [&](const Candidate& each) {
    const Launches round = round_of(each);
    return RunsAModel(round) && (launches[each.places[each.usual + 1]].after_wait ||
                                 std::ranges::any_of(round.subspan(1), &Launch::after_wait));
  };
  // One of each length is enough to ask.
  const auto first_that = [&](const auto& test) -> const Candidate* {
    for (size_t asked = 0; const Candidate& each : candidates) {
      if (each.length > std::exchange(asked, each.length) && test(each)) return &each;
    }
    return nullptr;
  };
  if (const Candidate* found = first_that(updates)) return *found;
  const double best = std::ranges::max(candidates, {}, &Candidate::regularity).regularity;
  const Candidate& whole = *std::ranges::find_if(candidates, [&](const Candidate& each) {
    return each.regularity >= best - kRegularitySlack;
  });
  const Candidate* found = first_that(answers);
  // Layers with nothing between one pass and the next are told apart only by the wait.
  return found != nullptr && (found->length < whole.length || IsALayer(round_of(whole))) ? *found
                                                                                         : whole;
}

// A copy to the device brings the next round's input, even if it blocks and so has a gap after it.
size_t BeforeUploads(Launches round, size_t last) {
  for (size_t back = 0; back < round.size(); ++back) {
    const size_t at = (last + round.size() - back) % round.size();
    if (round[at].bucket->direction != Direction::kToDevice) return at;
  }
  return last;
}

// How many launches come after the anchor in its round. A round begins where the program's loop
// does, or else after its longest gap, if one stands out. If not, it begins as the first one did.
size_t TailOf(Launches launches, const Candidate& candidate) {
  const std::vector<uint32_t>& places = candidate.places;
  const size_t length = candidate.length;
  if (const auto wrap = FindLoopStart(launches.subspan(places[candidate.usual], length + 1))) {
    return *wrap - 1;
  }
  std::vector<Duration> usual_gaps(length);
  std::vector<Duration> gaps;
  for (size_t tail = 0; tail < length; ++tail) {
    gaps.clear();
    for (size_t round = places.size() - 1; round-- > 0 && gaps.size() < kRoundsSampled;) {
      const size_t at = places[round] + tail;
      if (at < places[round + 1]) gaps.push_back(launches[at + 1].start - launches[at].end);
    }
    usual_gaps[tail] = Median(gaps);
  }
  const auto widest = std::ranges::max_element(usual_gaps);
  const auto rivals =
      std::ranges::count_if(usual_gaps, [&](auto gap) { return gap >= *widest / 2; });
  if (rivals == 1) {
    return BeforeUploads(candidate.Round(launches, candidate.usual),
                         static_cast<size_t>(widest - usual_gaps.begin()));
  }

  size_t lead = 0;
  while (lead + 1 < length && lead < places[0] &&
         launches[places[0] - lead - 1].name() == launches[places[1] - lead - 1].name()) {
    ++lead;
  }
  return length - 1 - lead;
}

// Of the anchors of one loop, it takes one that every round has, as a prefill has the sampler's
// kernels too. That is the most frequent, unless no other agrees with it: start-up may have it too.
Cycle CycleOf(Launches launches, std::span<const Candidate> candidates, const Candidate& loop) {
  if (loop.anchor.by == Anchor::By::kWait) {
    return {.anchor = loop.anchor,
            .length = loop.length,
            .first = std::max<size_t>(loop.places[0], loop.length) - loop.length,
            .last = loop.Round(launches, loop.usual).back().bucket};
  }
  const size_t last = loop.places[loop.usual] + TailOf(launches, loop);
  std::vector<std::pair<const Candidate*, size_t>> anchors;  // With their tails.
  std::map<size_t, std::set<size_t>> tails_by_count;
  double regularity = 0;
  for (const Candidate& each : candidates) {
    const auto after = std::ranges::upper_bound(each.places, last);
    if (after == each.places.begin() || !Near(each.length, loop.length, kTolerances[1])) continue;
    const size_t tail = last - *std::prev(after);
    if (tail >= loop.length || each.anchor.by == Anchor::By::kWait) continue;
    anchors.emplace_back(&each, tail);
    regularity = std::max(regularity, each.regularity);
    tails_by_count[each.places.size()].insert(tail);
  }
  const auto [best, tail] = std::ranges::max(anchors, {}, [&](const auto& each) {
    const std::vector<uint32_t>& places = each.first->places;
    // One whose round the trace cuts short does not count.
    const auto rounds = std::ranges::lower_bound(places, launches.size() - each.second);
    return std::tuple(!each.first->has_strays,
                      each.first->regularity >= regularity - kRegularitySlack,
                      tails_by_count[places.size()].size() > 1, rounds - places.begin(),
                      each.first->anchor.by == Anchor::By::kPlace, ~each.second);
  });
  Cycle cycle{.anchor = best->anchor,
              .tail = tail,
              .length = loop.length,
              .first = std::max(best->places[0] + tail + 1, loop.length) - loop.length,
              .last = launches[last].bucket};
  for (const auto& [other, its_tail] : anchors) {
    if (cycle.anchor.by == Anchor::By::kPlace && other->anchor.by != Anchor::By::kPlace &&
        !other->has_strays && Near(other->places.size(), best->places.size(), kTolerances[0]) &&
        (!cycle.spare || its_tail < cycle.spare->second)) {
      cycle.spare = {other->anchor, its_tail};
    }
  }
  if (last + 1 >= loop.length) {
    cycle.micro_batches = CountMicroBatches(launches.subspan(last + 1 - loop.length, loop.length));
  }
  return cycle;
}

// A few kernels over and over, in bursts of one length, are steps of a burst each. A busy host
// pauses a program at about equal intervals too, but only a loop does so after just as many kernels
// time and again.
std::optional<Cycle> FindBursts(Launches launches, size_t inner_length) {
  std::vector<Duration> gaps;
  for (size_t index = 1; index < launches.size(); ++index) {
    gaps.push_back(launches[index].start - launches[index - 1].end);
  }
  std::vector<Duration> sorted = gaps;
  std::ranges::nth_element(sorted, sorted.begin() + (std::ssize(sorted) / 4));
  const Duration pause = std::max(kShortestPause, Scaled(sorted[sorted.size() / 4], 10));
  std::map<size_t, size_t> bursts;  // How many there are of each length.
  for (size_t begin = 0, end = 1; end <= launches.size(); ++end) {
    if (end < launches.size() && gaps[end - 1] < pause) continue;
    ++bursts[end - begin];
    begin = end;
  }
  const double most = kLeastRegularity * static_cast<double>(launches.size());
  for (const auto& [length, count] : bursts) {
    if (length > inner_length && count >= kFewestBursts &&
        static_cast<double>(length * count) >= most) {
      return Cycle{.pause = pause, .length = length};
    }
  }
  return std::nullopt;
}

}  // namespace

Anchor Anchor::Of(By by, const Launch& launch, const Launch* previous) {
  // The work of a trace with no names is all alike.
  const auto name_of = [](const Launch& each) -> const void* {
    return each.name() != nullptr ? static_cast<const void*>(each.name()) : &kFewestRounds;
  };
  // A graph is known by its first node, and is not that kernel launched alone.
  if (by == By::kName)
    return {by, name_of(launch), launch.bucket->in_graph ? name_of(launch) : nullptr};
  if (by == By::kWait) return {by, launch.after_wait ? &kFewestRounds : nullptr};
  if (by == By::kPair) {
    return previous != nullptr ? Anchor{by, name_of(launch), name_of(*previous)} : Anchor{by};
  }
  return {by,
          previous == nullptr || previous->place() != launch.place() ? launch.place() : nullptr};
}

std::optional<Cycle> FindCycle(Launches launches) {
  const std::vector<Tally> tallies = Tallies(launches);
  std::vector<Candidate> candidates = Candidates(launches);
  for (const double tolerance : kTolerances) {
    for (Candidate& candidate : candidates) MeasureCycle(candidate, tallies, tolerance);
    const auto irregular = std::ranges::stable_partition(
        candidates, [&](const Candidate& each) { return each.regularity >= kLeastRegularity; });
    std::span regular(candidates.begin(), irregular.begin());
    std::ranges::stable_sort(regular, {}, [](const Candidate& each) {
      return std::tuple(each.length, each.anchor.by, -each.regularity);
    });
    while (!regular.empty()) {
      const Candidate& loop = ChooseLoop(launches, regular);
      if (RoundsAreAlike(launches, loop, tolerance) && HoldsTheWork(launches, loop)) {
        const auto bursts =
            loop.length < kFewestLaunches ? FindBursts(launches, loop.length) : std::nullopt;
        return bursts ? bursts : CycleOf(launches, regular, loop);
      }
      // Something that comes twice in a round may cut it into halves of one length.
      regular = {std::ranges::upper_bound(regular, loop.length, {}, &Candidate::length),
                 regular.end()};
    }
  }
  return std::nullopt;
}

}  // namespace gpurec::analysis
