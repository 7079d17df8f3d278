#include "analysis/counters/lines.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace gpurec::analysis {
namespace {

using model::Region;
using model::Term;
using Value = LineCounter::Value;

// In all the files of a profile, so that a damaged mapping cannot take all memory.
constexpr size_t kMaxLines = size_t{1} << 22;

Value Sum(Value a, const Value& b) {
  Accumulate(a.count, b.count);
  if (!a.full || !b.full) return {.count = a.count};
  Accumulate(*a.full, *b.full);
  return a;
}

// Whether those who stayed were whole warps is known only if those who left were, or if none was.
Value Difference(const Value& a, const Value& b) {
  Value rest{.count = a.count - std::min(a.count, b.count)};
  if (a.full && (b.full == b.count || a.full == 0 || rest.count == 0)) {
    rest.full = std::min(rest.count, *a.full - std::min(*a.full, b.count));
  }
  return rest;
}

std::optional<double> LaneUse(const Value& value) {
  if (!value.full || value.count == 0) return std::nullopt;
  return std::min(1.0, static_cast<double>(*value.full) / static_cast<double>(value.count));
}

// Works out each expression once, without recursion. In a cycle, which is damage, a term is zero.
class Evaluator {
 public:
  Evaluator(const model::Mapping& mapping, std::span<const model::Tally> tallies, bool has_full)
      : operands_(mapping.operands), tallies_(tallies), has_full_(has_full) {}

  Value operator()(Term root) {
    for (std::vector<Term> stack{root}; !stack.empty();) {
      const Term term = stack.back();
      if (term.kind > Term::Kind::kCounter) {
        Node& node = nodes_[term.index];
        const auto [left, right] = operands_[term.index];
        if (!std::exchange(node.entered, true)) {
          stack.insert(stack.end(), {left, right});
          continue;
        }
        if (!std::exchange(node.done, true)) {
          node.value = (term.kind == Term::Kind::kSum ? Sum(Known(left), Known(right))
                                                      : Difference(Known(left), Known(right)));
        }
      }
      stack.pop_back();
    }
    return Known(root);
  }

 private:
  struct Node {
    bool entered = false;
    bool done = false;
    Value value;
  };

  Value Known(Term term) const {
    if (term.kind > Term::Kind::kCounter) return nodes_[term.index].value;
    const bool counted = term.kind == Term::Kind::kCounter && term.index < tallies_.size();
    const model::Tally tally = counted ? tallies_[term.index] : model::Tally();
    if (!has_full_ && tally.count != 0) return {.count = tally.count};
    return {.count = tally.count, .full = std::min(tally.full, tally.count)};
  }

  std::span<const std::pair<Term, Term>> operands_;
  std::span<const model::Tally> tallies_;
  bool has_full_;
  std::vector<Node> nodes_{operands_.size()};
};

void AddWay(std::optional<uint64_t>& total, Term term, Evaluator& evaluate) {
  if (term.kind == Term::Kind::kZero) return;
  if (!total) total = 0;
  Accumulate(*total, evaluate(term).count);
}

bool IsCode(Region::Kind kind) { return kind <= Region::Kind::kMacro; }

}  // namespace

uint64_t LineCounter::Add(const model::Mapping& mapping, std::span<const model::Tally> tallies,
                          bool has_full, const std::string& function) {
  Evaluator evaluate(mapping, tallies, has_full);
  // The branches of one macro share a place, and the instances of a template share all of theirs.
  std::map<std::pair<uint32_t, model::Position>, size_t> branches_at;
  for (const Region& region : mapping.regions) {
    Source& source = sources_[mapping.files[region.file]];
    if (region.kind == Region::Kind::kBranch) {
      const size_t nth = branches_at[{region.file, region.start}]++;
      CountedBranch& branch = source.branches[{region.start, nth}];
      branch.column = region.start.column;
      AddWay(branch.taken, region.count, evaluate);
      AddWay(branch.not_taken, region.otherwise, evaluate);
    } else {
      source.spans.push_back(
          {region.start, region.end, region.kind, evaluate(region.count), &function});
    }
  }
  return evaluate(mapping.regions.front().count).count;
}

void LineCounter::Finish(Profile& profile) {
  for (auto& [path, source] : sources_) {
    const std::vector<Span> spans = Combine(std::move(source.spans));
    FindSpots(path, spans, profile);
    CountedFile file = CountLines(path, spans);
    for (const auto& [key, branch] : source.branches) {
      const auto line =
          std::ranges::lower_bound(file.lines, key.first.line, {}, &CountedLine::line);
      if (line != file.lines.end() && line->line == key.first.line &&
          (branch.taken || branch.not_taken)) {
        line->branches.push_back(branch);
      }
    }
    if (!file.lines.empty()) profile.files.push_back(std::move(file));
  }
}

// Sorts them with the outer first, and adds up those that cover the same text.
std::vector<LineCounter::Span> LineCounter::Combine(std::vector<Span> spans) {
  std::ranges::sort(spans, [](const Span& a, const Span& b) {
    return std::tie(a.start, b.end, a.kind, a.function) <
           std::tie(b.start, a.end, b.kind, b.function);
  });
  std::vector<Span> combined;
  for (const Span& span : spans) {
    Span* last = combined.empty() ? nullptr : &combined.back();
    if (last == nullptr || last->start != span.start || last->end != span.end) {
      combined.push_back(span);
    } else if (last->kind == span.kind) {
      last->value = Sum(last->value, span.value);
    }
  }
  return combined;
}

const LineCounter::Span* LineCounter::CountedAround(const std::vector<const Span*>& open) {
  return !open.empty() && open.back()->kind != Region::Kind::kSkipped ? open.back() : nullptr;
}

// A line has the largest count among the span that it begins in and those that begin on it.
CountedFile LineCounter::CountLines(const std::string& path, const std::vector<Span>& spans) {
  CountedFile file{.path = path};
  std::vector<const Span*> open;
  auto next = spans.begin();
  for (uint32_t line = 0; next != spans.end() || !open.empty(); ++line) {
    if (open.empty()) line = next->start.line;
    if (++lines_ > kMaxLines) throw Error("it covers an absurd number of lines");

    const bool skipped =
        next != spans.end() && next->start.line == line && next->kind == Region::Kind::kSkipped;
    const Span* best = CountedAround(open);
    bool has_code = best != nullptr && !skipped;
    for (; next != spans.end() && next->start.line == line; ++next) {
      open.push_back(&*next);
      if (!IsCode(next->kind)) continue;
      has_code = true;
      if (best == nullptr || next->value.count > best->value.count) best = &*next;
    }
    if (has_code) file.lines.push_back({line, best->value.count, LaneUse(best->value)});
    while (!open.empty() && open.back()->end.line <= line) open.pop_back();
  }
  return file;
}

void LineCounter::FindSpots(const std::string& path, const std::vector<Span>& spans,
                            Profile& profile) {
  // A line is listed once, for its weightiest span.
  const auto list = [&](std::vector<Spot>& spots, const Span& span, uint64_t weight) {
    const Spot spot{path,          *span.function,   span.start.line,
                    span.end.line, span.value.count, LaneUse(span.value),
                    weight};
    if (spots.empty() || spots.back().file != path || spots.back().line != spot.line) {
      spots.push_back(spot);
    } else if (weight > spots.back().weight) {
      spots.back() = spot;
    }
  };
  model::Position cold_until;
  for (const Span& span : spans) {
    if (!IsCode(span.kind)) continue;
    const auto& [count, full] = span.value;
    if (count > 0) list(profile.hottest, span, count);
    if (full && LaneUse(span.value).value_or(1) < kUniformLaneUse) {
      list(profile.divergent, span, count - *full);
    }
    if (count == 0 && span.start >= cold_until) {
      list(profile.never_ran, span, span.end.line - span.start.line);
      cold_until = span.end;
    }
  }
}

}  // namespace gpurec::analysis
