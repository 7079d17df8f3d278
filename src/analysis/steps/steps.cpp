#include "analysis/steps/steps.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpurec::analysis {
namespace {

bool IsNumbered(std::string_view name, std::string_view stem) {
  return name.size() >= stem.size() &&
         name.find_first_not_of("0123456789#_:= ", stem.size()) == std::string_view::npos;
}

}  // namespace

std::string_view ToString(StepSource source) {
  constexpr auto kNames = std::to_array<std::string_view>({"", "sequence", "zone", "mark"});
  return kNames.at(static_cast<size_t>(source));
}

bool NamesAStep(std::string_view name, std::string_view wanted) {
  if (!wanted.empty()) return name.starts_with(wanted) && IsNumbered(name, wanted);
  constexpr auto kUsual = std::to_array<std::string_view>(
      {"profilerstep", "step", "iter", "iteration", "train_step", "training_step"});
  return std::ranges::any_of(kUsual, [&](std::string_view stem) {
    return IsNumbered(name, stem) && ContainsInAnyCase(name.substr(0, stem.size()), stem);
  });
}

Duration Percentile(const std::vector<Duration>& sorted, size_t percent) {
  return sorted[(((sorted.size() * percent) + 99) / 100) - 1];
}

std::vector<Duration> Steps::SteadyLengths(std::optional<bool> prefills) const {
  std::vector<Duration> lengths;
  for (const Step& step : list) {
    if (step.steady && prefills != !IsPrefill(step)) lengths.push_back(step.length());
  }
  std::ranges::sort(lengths);
  return lengths;
}

}  // namespace gpurec::analysis
