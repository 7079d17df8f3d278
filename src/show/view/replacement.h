#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/file.h"
#include "read/model/catalog.h"

namespace gpurec::view {

// Notices when another file takes the name of a trace that is being followed, as one does whenever
// a recording drops its past. The old file then grows no more.
class Replacement {
 public:
  // Call it as soon as the traces are open.
  explicit Replacement(const model::Catalog& catalog) {
    for (const model::Run& run : catalog.runs) {
      if (const auto identity = FileIdentity::Of(run.path))
        files_.emplace_back(run.path, *identity);
    }
  }

  bool HasHappened() const {
    return std::ranges::any_of(files_, [](const auto& file) {
      return FileIdentity::Of(file.first).value_or(file.second) != file.second;
    });
  }

 private:
  std::vector<std::pair<std::string, FileIdentity>> files_;
};

}  // namespace gpurec::view
