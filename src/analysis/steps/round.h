#pragma once

#include "analysis/steps/cycle.h"

// What the launches of one round of a loop say of that loop.
namespace gpurec::analysis {

// It has an optimizer's work, and other work too.
bool UpdatesAModel(std::span<const Launch> round);

// It runs a whole model, as a graph or layer after layer.
bool RunsAModel(std::span<const Launch> round);

// It is no whole model, and all of it is launched by a library under one line of the user's.
bool IsALayer(std::span<const Launch> round);

// Backward passes of about one length before its update, or 0 if there are not several.
size_t CountMicroBatches(std::span<const Launch> round);

// The launch before which the outermost of the program's frames goes back the furthest.
// `round` has the first launch of the next round too. Nothing if the stacks do not tell.
std::optional<size_t> FindLoopStart(std::span<const Launch> round);

}  // namespace gpurec::analysis
