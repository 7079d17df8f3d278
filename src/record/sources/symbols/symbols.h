#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "record/collector/run_log.h"

namespace gpurec::probe {

// Looks native frames up in the files that they came from, with elfutils, so that the trace can be
// read without those files.
// Threads: one at a time.
class Symbols {
 public:
  // `folder` has the install's own copy of elfutils. If it cannot be used, `log` is told.
  Symbols(const std::string& folder, collector::RunLog& log);
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;
  ~Symbols();

  // As a Collector::Symbolizer.
  std::vector<event::Symbol> Find(const std::string& library, uint32_t offset);

 private:
  struct Elfutils;
  class Library;

  std::unique_ptr<Elfutils> elfutils_;
  std::map<std::string, std::unique_ptr<Library>> libraries_;
};

}  // namespace gpurec::probe
