#pragma once

#include <map>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "read/files/capture/imported.h"
#include "read/files/read.h"

namespace gpurec::files {

// How many levels beneath each folder its traces are.
using Depths = std::map<std::string, size_t>;

// What has been made of the files that are not ours.
struct Imports {
  std::vector<std::string> paths;  // As they were asked for.
  Depths depths;
  std::vector<imports::Imported> traces;
  std::vector<std::string> notes;
};

// What some paths lead to, with each run once.
struct Inputs {
  std::vector<File> traces;
  std::shared_ptr<const Imports> imports;
  std::vector<std::string> notes;  // Besides those of the imports.

  // For progress. Most of the work on an import is done by now.
  uint64_t bytes_read = 0;
  uint64_t bytes_in_all = 0;
  uint64_t bytes_per_import = 0;
};

// A file that is no trace and is not named like one. In a folder it is passed over in silence.
class Unrelated : public Error {
 public:
  using Error::Error;
};

// Opens our traces and imports the other files. Throws Error.
Inputs OpenInputs(std::span<const std::string> paths, const Progress& progress, ImportCache* cache);

}  // namespace gpurec::files
