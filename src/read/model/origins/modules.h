#pragma once

#include <deque>
#include <map>
#include <string_view>

#include "read/model/names.h"

namespace gpurec::model {

// One Module for each distinct path in each class of model.
// Ownership: owns the modules, which never move. Their names belong to the `names` that are given.
class Modules {
 public:
  // `path` is as in "layers.3.mlp". That of the model itself is "(Llama)".
  const Module* Intern(Names& names, std::string_view model, std::string_view path,
                       const Name* type);

  // For a frame of torch.profiler's, which knows only "Linear_3": a class and a serial number. Any
  // other frame gives `outer`, which may be null.
  const Module* InternFrame(Names& names, const Module* outer, std::string_view function);

 private:
  Module& ChildOf(Names& names, const Module* outer, std::string_view part,
                  std::string_view folded);

  std::deque<Module> modules_;
  std::map<std::pair<const Module*, const Name*>, Module*> by_name_;
};

}  // namespace gpurec::model
