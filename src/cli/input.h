#pragma once

#include <string>
#include <vector>

#include "cli/verb.h"
#include "model/catalog.h"

namespace gpurec::cli {

// The traces that a verb reads, and the flags that narrow them.
class Input {
 public:
  void Declare(Flags flags, const std::string& help = "A trace, or a folder of them");

  std::vector<std::string>& paths() { return paths_; }

  // Shows progress on a terminal if this takes long. It may be called again, for another pass.
  model::Catalog Read(model::Consumer& consumer) const;

 private:
  std::vector<std::string> paths_;
};

}  // namespace gpurec::cli
