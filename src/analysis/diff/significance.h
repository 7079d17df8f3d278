#pragma once

#include <span>

#include "base/units.h"

// The Mann-Whitney rank test, which assumes nothing of how step times are spread.
namespace gpurec::analysis {

constexpr double kSignificance = 0.05;

// Whether samples of these sizes could give a p under kSignificance at all.
bool CanBeSignificant(size_t one, size_t other);

// The one-sided p for `higher` being higher than `lower`. It is exact, ties included, for up to 40
// values in all, and from the normal approximation beyond.
double RankTest(std::span<const Duration> lower, std::span<const Duration> higher);

}  // namespace gpurec::analysis
