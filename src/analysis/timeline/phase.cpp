#include "analysis/timeline/phase.h"

#include "analysis/timeline/calls.h"
#include "read/model/origins/signs.h"

namespace gpurec::analysis {

bool Mentions(const model::Path* path, std::initializer_list<std::string_view> words) {
  for (; path != nullptr; path = path->outer) {
    const model::Name* text = path->site.name != nullptr ? path->site.name : path->site.file;
    if (text != nullptr && HasAny(text->text, words)) return true;
  }
  return false;
}

Phase PhaseOf(const model::Name* name, const model::Origin& origin) {
  if (const Phase phase = model::PhaseOf(origin); phase != Phase::kUnknown) return phase;
  const bool updates =
      name != nullptr && HasAny(name->text, {"multi_tensor_apply", "optimizer", "_adam", "adam_",
                                             "adamw", "fusedadam", "sgd"});
  return updates || (name != nullptr && name->text == "adam") ? Phase::kOptimizer : Phase::kUnknown;
}

}  // namespace gpurec::analysis
