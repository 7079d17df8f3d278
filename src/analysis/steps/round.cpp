#include "analysis/steps/round.h"

#include <algorithm>
#include <map>

namespace gpurec::analysis {
namespace {

// If the two stacks part in one function, and the second is further up in it: how deep that is, and
// the lines between them, negated.
using Jump = std::pair<uint32_t, int64_t>;

const model::Path* CutTo(uint32_t depth, const model::Path* stack) {
  while (stack != nullptr && stack->depth > depth) stack = stack->outer;
  return stack;
}

std::optional<Jump> JumpBack(const model::Path* from, const model::Path* to) {
  if (from == nullptr || to == nullptr) return std::nullopt;
  from = CutTo(to->depth, from);
  to = CutTo(from->depth, to);
  while (from->outer != to->outer) {
    from = from->outer;
    to = to->outer;
  }
  const bool is_back = from->site.file == to->site.file &&
                       from->site.function == to->site.function && to->site.line < from->site.line;
  if (!is_back) return std::nullopt;
  return Jump{from->depth, int64_t{to->site.line} - from->site.line};
}

// Whether all that its thread launches in the round is launched inside that call.
bool HoldsTheRound(const model::Path* call, std::span<const Launch> round) {
  return call == nullptr || std::ranges::all_of(round, [&](const Launch& each) {
           const model::Path* place = each.place();
           return CutTo(1, place) != CutTo(1, call) || CutTo(call->depth, place->outer) == call;
         });
}

}  // namespace

bool UpdatesAModel(std::span<const Launch> round) {
  const auto count = std::ranges::count(round, Phase::kOptimizer,
                                        [](const Launch& each) { return each.bucket->phase; });
  return count > 0 && count < std::ssize(round);
}

bool RunsAModel(std::span<const Launch> round) {
  // A layer has some kernels twice, but seldom two from one place.
  std::map<std::pair<const model::Path*, const model::Name*>, size_t> counts;
  for (const Launch& launch : round) ++counts[{launch.place(), launch.name()}];
  size_t in_layers = 0;
  for (const auto& [what, count] : counts) {
    if (count >= (what.first != nullptr ? 2U : 3U)) in_layers += count;
  }
  return (in_layers >= 4 && 2 * in_layers >= round.size()) ||
         std::ranges::any_of(round, [](const Launch& each) { return each.bucket->in_graph; });
}

bool IsALayer(std::span<const Launch> round) {
  const model::Path* first = round.front().place();
  const auto is_beneath = [&](const Launch& each) {
    const model::Path* place = each.place();
    return place != nullptr && place->own == first->own && place->own != place;
  };
  return first != nullptr && std::ranges::all_of(round, is_beneath) && !RunsAModel(round);
}

size_t CountMicroBatches(std::span<const Launch> round) {
  std::vector<size_t> passes;
  for (Phase before{}; const Launch& launch : round) {
    const Phase phase = launch.bucket->phase;
    if (phase == Phase::kBackward) {
      if (before != Phase::kBackward) passes.push_back(0);
      ++passes.back();
    }
    before = phase;
  }
  if (passes.size() < 2 || !UpdatesAModel(round)) return 0;
  const auto [shortest, longest] = std::ranges::minmax(passes);
  return 2 * shortest >= longest ? passes.size() : 0;
}

std::optional<size_t> FindLoopStart(std::span<const Launch> round) {
  std::optional<size_t> start;
  Jump outermost{UINT32_MAX, 0};
  const model::Path* before = nullptr;  // Rounds repeat, so the last place comes before the first.
  for (const Launch& launch : round) {
    if (launch.place() != nullptr) before = launch.place();
  }
  for (size_t index = 1; index < round.size(); ++index) {
    if (round[index].place() == nullptr) continue;
    const auto jump = JumpBack(std::exchange(before, round[index].place()), round[index].place());
    if (!jump || *jump > outermost) continue;
    // The same jump twice is an inner loop's. One over a graph may be before it or after it.
    const bool is_sure = *jump < outermost && round[index - 1].place() != nullptr;
    start = is_sure ? std::optional(index) : std::nullopt;
    outermost = *jump;
  }
  // A model of two layers goes back just once too, and a loop of one line never does.
  if (start && !HoldsTheRound(CutTo(outermost.first - 1, round[*start].place()), round))
    return std::nullopt;
  return start;
}

}  // namespace gpurec::analysis
