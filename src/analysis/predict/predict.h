#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/summary/summary.h"

// How long a step would take after a change, by a replay of the run.
namespace gpurec::analysis {

// The one finding that is mended between the ranks, and by no replay of one.
constexpr std::string_view kStraggler = "straggler";

// What is asked about.
struct Question {
  std::vector<std::string> fixes;  // The ids of findings.
  std::vector<Scale> scales;

  // Borrows the scales. Throws UsageError for an id that cannot be replayed.
  WhatIf ToWhatIf() const;
};

// Reads "gemm=0.5". Throws UsageError.
Scale ParseScale(std::string_view text);

// The times are those of the mean steady step, or with no steps those of the whole span.
struct DevicePrediction {
  const DeviceSummary* device = nullptr;
  Duration measured{};
  Duration replayed{};
  std::optional<Duration> predicted;  // Nothing if the replay cannot be trusted.
  double slowdown = 1;                // Of the kernels in it, by the power limit.
};

// Points into the Summary that it was made from.
struct Prediction {
  std::vector<DevicePrediction> devices;  // That whose step stays the longest comes first.
  std::vector<Totals> scaled;             // The kernels that the scales named.
  std::vector<std::string> notes;
};

// `summary` must have been asked for the question's change. Throws Error if it has no timed work,
// or if a scale names no kernel.
Prediction Predict(const Summary& summary, const Question& question);

}  // namespace gpurec::analysis
