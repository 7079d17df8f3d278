#include "read/model/origins/modules.h"

#include "base/number.h"

namespace gpurec::model {
namespace {

// What is deeper is charged to the module at this depth.
constexpr uint32_t kMaxModuleDepth = 64;

}  // namespace

Module& Modules::ChildOf(Names& names, const Module* outer, std::string_view part,
                         std::string_view folded) {
  const auto joined = [&](const Name* Module::* name, std::string_view last) {
    const bool is_top = outer == nullptr || outer->outer == nullptr;
    return names.Intern(is_top ? std::string(last)
                               : (outer->*name)->text + "." + std::string(last));
  };
  const Name* name = joined(&Module::name, part);
  Module*& known = by_name_[{outer, name}];
  if (known == nullptr) {
    known = &modules_.emplace_back(Module{.outer = outer,
                                          .name = name,
                                          .folded = joined(&Module::folded, folded),
                                          .depth = outer != nullptr ? outer->depth + 1 : 0});
  }
  return *known;
}

const Module* Modules::Intern(Names& names, std::string_view model, std::string_view path,
                              const Name* type) {
  const std::string top = "(" + std::string(model) + ")";
  Module* module = &ChildOf(names, nullptr, top, top);
  if (path == top) path = {};
  while (!path.empty() && module->depth < kMaxModuleDepth) {
    const std::string_view part = path.substr(0, path.find('.'));
    module = &ChildOf(names, module, part, ParseNumber<uint64_t>(part) ? "*" : part);
    path.remove_prefix(std::min(part.size() + 1, path.size()));
  }
  if (path.empty()) module->type = type;
  return module;
}

const Module* Modules::InternFrame(Names& names, const Module* outer, std::string_view function) {
  if (!function.starts_with(Module::kFramePrefix) ||
      (outer != nullptr && outer->depth == kMaxModuleDepth)) {
    return outer;
  }
  const std::string_view part = function.substr(Module::kFramePrefix.size());
  const std::string type(part.substr(0, part.rfind('_')));
  Module& module = ChildOf(names, outer, part, type + "_*");
  module.type = names.Intern(type);
  return &module;
}

}  // namespace gpurec::model
