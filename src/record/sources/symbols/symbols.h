#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "record/collector/collector.h"
#include "record/sources/symbols/entry.h"

namespace gpurec::symbols {

// Looks native frames up in the files that they came from, with elfutils, so that the trace can be
// read without those files.
// Threads: one at a time.
class Symbols final : public sources::Source {
 public:
  explicit Symbols(sources::CollectorSide side);
  ~Symbols() override;

  // Loads the install's own copy of elfutils.
  const char* Start() override;

  // As a Collector::Symbolizer.
  std::vector<event::Symbol> Find(const std::string& library, uint32_t offset);

 private:
  struct Elfutils;
  class Library;

  sources::CollectorSide side_;
  std::string refusal_;
  std::unique_ptr<Elfutils> elfutils_;
  std::map<std::string, std::unique_ptr<Library>> libraries_;
};

}  // namespace gpurec::symbols
