#include "analysis/timeline/phase.h"

#include "analysis/timeline/calls.h"

namespace gpurec::analysis {

bool Mentions(const model::Path* path, std::initializer_list<std::string_view> words) {
  for (; path != nullptr; path = path->outer) {
    const model::Name* text = path->site.name != nullptr ? path->site.name : path->site.file;
    if (text != nullptr && HasAny(text->text, words)) return true;
  }
  return false;
}

Phase PhaseOf(const model::Name* name, const model::Path* stack, const model::Path* zones) {
  if (Mentions(stack, {"/torch/optim/"}) || Mentions(zones, {"optimizer"})) {
    return Phase::kOptimizer;
  }
  if (Mentions(stack, {"/torch/autograd/graph.py", "/torch/autograd/__init__.py"}) ||
      Mentions(zones, {"autograd::engine", "backward"})) {
    return Phase::kBackward;
  }
  const bool updates =
      name != nullptr && HasAny(name->text, {"multi_tensor_apply", "optimizer", "_adam", "adam_",
                                             "adamw", "fusedadam", "sgd"});
  return updates || (name != nullptr && name->text == "adam") ? Phase::kOptimizer : Phase::kUnknown;
}

}  // namespace gpurec::analysis
