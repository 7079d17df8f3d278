#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/file.h"
#include "model/catalog.h"

namespace gpurec::view {

// Notices when another file takes the name of a trace that is being followed, as one does whenever
// a recording drops its past. The old file then grows no more.
class Replacement {
 public:
  // Call it as soon as the traces are open.
  explicit Replacement(const model::Catalog& catalog) {
    for (const model::Run& run : catalog.runs) {
      if (const auto identity = IdentityOf(run.path)) files_.emplace_back(run.path, *identity);
    }
  }

  bool HasHappened() const {
    return std::ranges::any_of(files_, [](const auto& file) {
      return IdentityOf(file.first).value_or(file.second) != file.second;
    });
  }

 private:
  static std::optional<FileIdentity> IdentityOf(const std::string& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return std::nullopt;
    return FileIdentity{.device = status.st_dev, .inode = status.st_ino};
  }

  std::vector<std::pair<std::string, FileIdentity>> files_;
};

}  // namespace gpurec::view
