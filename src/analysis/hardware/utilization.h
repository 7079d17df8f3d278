#pragma once

#include <optional>

#include "analysis/hardware/measures.h"

namespace gpurec::analysis {

// How much of a GPU is used in its steady state.
struct Utilization {
  MeanMeasures means;  // Of the whole GPU, whoever uses it.

  // These count products alone, as PyTorch does, and are missing unless nearly all are known.
  std::optional<double> flops_per_step;
  std::optional<double> flops_per_s;
  std::optional<double> flops_utilization;  // The share of the peak for their types.
};

}  // namespace gpurec::analysis
