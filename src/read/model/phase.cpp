#include "read/model/phase.h"

#include "base/text.h"

namespace gpurec::model {
namespace {

constexpr PhaseSigns kAutograd = 1;
constexpr PhaseSigns kUpdate = 2;

// These two are only the words of the user's, or a function that mostly runs in one phase.
constexpr PhaseSigns kSaysForward = 4;
constexpr PhaseSigns kSaysBackward = 8;

}  // namespace

PhaseSigns SignsIn(const Site& site) {
  if (site.name != nullptr) {
    const std::string_view zone = site.name->text;
    const bool forward = ContainsInAnyCase(zone, "forward");
    if (zone.starts_with("autograd::engine")) return kAutograd;
    if (ContainsInAnyCase(zone, "optimizer")) return kUpdate;
    if (forward == ContainsInAnyCase(zone, "backward")) return 0;
    return forward ? kSaysForward : kSaysBackward;
  }
  const std::string_view file = site.file != nullptr ? site.file->text : std::string_view();
  if (file.ends_with("torch/autograd/graph.py") || file.ends_with("torch/autograd/__init__.py")) {
    return kAutograd;
  }
  if (file.find("torch/optim/") != std::string_view::npos) return kUpdate;
  return file.ends_with("torch/nn/functional.py") ? kSaysForward : 0;
}

// An optimizer may run the model itself, and a backward pass may run a module again.
Phase PhaseOf(const Origin& origin) {
  const auto has = [&](PhaseSigns signs) {
    return (origin.stack != nullptr && (origin.stack->signs & signs) != 0) ||
           (origin.zones != nullptr && (origin.zones->signs & signs) != 0);
  };
  if (origin.pass == Phase::kBackward || has(kAutograd)) return Phase::kBackward;
  if (origin.pass == Phase::kForward || origin.module != nullptr) return Phase::kForward;
  if (has(kUpdate)) return Phase::kOptimizer;
  if (has(kSaysBackward)) return Phase::kBackward;
  return has(kSaysForward) ? Phase::kForward : Phase::kUnknown;
}

}  // namespace gpurec::model
