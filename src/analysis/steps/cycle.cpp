#include "analysis/steps/cycle.h"

#include <algorithm>
#include <map>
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

// How far a round's length may be from the usual. The second is tried if nothing fits the first,
// as when each batch size has kernels of its own and there are no stacks.
constexpr std::array kTolerances{0.05, 0.35};

struct Candidate {
  Anchor anchor;
  std::vector<uint32_t> places;
  size_t length = 0;
  size_t usual = 0;       // A round of the usual length, by the place that begins it.
  double regularity = 0;  // The share of the launches that are in rounds of that length.
  int64_t merit = 0;      // Its rounds, less those that are too short to be one.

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
    for (const Anchor::By by : {Anchor::By::kPlace, Anchor::By::kName, Anchor::By::kPair}) {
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

// `visits` has, for each launch, how often the place had changed by then. Rounds that are known by
// a place are measured in those, since one line may launch more kernels for one shape than another.
void Measure(Candidate& candidate, std::span<const uint32_t> visits, double tolerance) {
  const std::vector<uint32_t>& places = candidate.places;
  const auto launches_in = [&](size_t round) -> size_t { return places[round + 1] - places[round]; };
  const auto size_of = [&](size_t round) -> size_t {
    if (candidate.anchor.by != Anchor::By::kPlace) return launches_in(round);
    return visits[places[round + 1]] - visits[places[round]];
  };
  std::vector<size_t> sizes(places.size() - 1);
  for (size_t round = 0; round < sizes.size(); ++round) sizes[round] = size_of(round);
  const size_t usual = Median(sizes);
  size_t rounds = 1;
  size_t regular = 0;
  candidate.merit = 0;
  for (size_t round = 0; round < sizes.size(); ++round) {
    candidate.merit += sizes[round] >= usual / 2 ? 1 : -1;
    if (!Near(sizes[round], usual, tolerance)) continue;
    ++rounds;
    regular += launches_in(round);
    const bool is_earlier = round <= sizes.size() / 2 || sizes[candidate.usual] != usual;
    if (sizes[round] == usual && is_earlier) candidate.usual = round;
  }
  candidate.length = launches_in(candidate.usual);
  candidate.regularity = 0;
  if (rounds < kFewestRounds ||
      regular + candidate.length < std::max(visits.size() / 2, kFewestLaunches)) {
    return;
  }
  // The first round may do more than the others, as when it makes an optimizer's state.
  size_t reach = places.back() - places.front();
  if (!Near(sizes[0], usual, tolerance)) reach -= launches_in(0);
  candidate.regularity = static_cast<double>(regular) / static_cast<double>(reach);
}

// Rounds of one length might still be chance.
bool RoundsAreAlike(Launches launches, const Candidate& candidate, double tolerance) {
  const size_t other = candidate.usual > 0 ? candidate.usual - 1 : 1;
  std::map<const void*, int64_t> surplus;
  size_t all = 0;
  for (const size_t round : {candidate.usual, other}) {
    for (const Launch* at = nullptr; const Launch& launch : candidate.Round(launches, round)) {
      const bool by_place = candidate.anchor.by == Anchor::By::kPlace;
      const Anchor what =
          Anchor::Of(by_place ? Anchor::By::kPlace : Anchor::By::kName, launch, std::exchange(at, &launch));
      if (what.what == nullptr) continue;
      surplus[what.what] += round == other ? 1 : -1;
      ++all;
    }
  }
  size_t unlike = 0;
  for (const auto& [what, count] : surplus) unlike += static_cast<size_t>(std::abs(count));
  return static_cast<double>(unlike) <= (0.2 + tolerance) * static_cast<double>(all);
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
const Candidate& ChooseLoop(Launches launches, std::span<const Candidate> candidates,
                            const WaitsBetween& waits) {
  const auto round_of = [&](const Candidate& each) { return each.Round(launches, each.usual); };
  const auto updates = [&](const Candidate& each) { return UpdatesAModel(round_of(each)); };
  const auto answers = [&](const Candidate& each) { return GivesAResult(round_of(each), launches[each.places[each.usual + 1]].time, waits); };
  // One of each length is enough to ask.
  const auto first_that = [&](const auto& test) -> const Candidate* {
    for (size_t asked = 0; const Candidate& each : candidates) {
      if (each.length > std::exchange(asked, each.length) && test(each)) return &each;
    }
    return nullptr;
  };
  if (const Candidate* found = first_that(updates)) return *found;
  const double best = std::ranges::max(candidates, {}, &Candidate::regularity).regularity;
  const Candidate& whole = *std::ranges::find_if(
      candidates, [&](const Candidate& each) { return each.regularity >= best - kRegularitySlack; });
  const Candidate* found = first_that(answers);
  return found != nullptr && found->length < whole.length ? *found : whole;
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
  if (rivals == 1) return static_cast<size_t>(widest - usual_gaps.begin());

  size_t lead = 0;
  while (lead + 1 < length && lead < places[0] &&
         launches[places[0] - lead - 1].name() == launches[places[1] - lead - 1].name()) {
    ++lead;
  }
  return length - 1 - lead;
}

// Of the anchors of one loop: that which the most rounds have, and the nearest to their end.
Cycle CycleOf(Launches launches, std::span<const Candidate> candidates, const Candidate& loop) {
  const size_t last = loop.places[loop.usual] + TailOf(launches, loop);
  Cycle cycle{.length = loop.length, .last = launches[last].bucket};
  std::optional<std::tuple<bool, int64_t, size_t>> best;
  for (const Candidate& each : candidates) {
    const auto after = std::ranges::upper_bound(each.places, last);
    if (after == each.places.begin() || !Near(each.length, loop.length, kTolerances[1])) continue;
    const size_t tail = last - *std::prev(after);
    const std::tuple key(each.anchor.by == Anchor::By::kPlace, each.merit, ~tail);
    if (tail >= loop.length || key <= best) continue;
    best = key;
    cycle.anchor = each.anchor;
    cycle.tail = tail;
    cycle.first = std::max(each.places[0] + tail + 1, loop.length) - loop.length;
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
  if (by == By::kName) return {by, name_of(launch)};
  if (by == By::kPair) {
    return previous != nullptr ? Anchor{by, name_of(launch), name_of(*previous)} : Anchor{by};
  }
  return {by, previous == nullptr || previous->place() != launch.place() ? launch.place() : nullptr};
}

std::optional<Cycle> FindCycle(Launches launches, const WaitsBetween& waits) {
  std::vector<uint32_t> visits(launches.size());
  for (size_t index = 1; index < launches.size(); ++index) {
    const model::Path* place = launches[index].place();
    visits[index] = visits[index - 1] + uint32_t{place == nullptr || place != launches[index - 1].place()};
  }
  std::vector<Candidate> candidates = Candidates(launches);
  for (const double tolerance : kTolerances) {
    for (Candidate& candidate : candidates) Measure(candidate, visits, tolerance);
    const auto irregular = std::ranges::stable_partition(
        candidates, [](const Candidate& each) { return each.regularity >= kLeastRegularity; });
    const std::span regular(candidates.begin(), irregular.begin());
    if (regular.empty()) continue;
    std::ranges::stable_sort(regular, {}, [](const Candidate& each) {
      return std::tuple(each.length, each.anchor.by, -each.regularity);
    });
    const Candidate& loop = ChooseLoop(launches, regular, waits);
    if (!RoundsAreAlike(launches, loop, tolerance) || !HoldsTheWork(launches, loop)) continue;
    if (loop.length < kFewestLaunches) {
      if (const std::optional<Cycle> bursts = FindBursts(launches, loop.length)) return bursts;
    }
    return CycleOf(launches, regular, loop);
  }
  return std::nullopt;
}

}  // namespace gpurec::analysis
