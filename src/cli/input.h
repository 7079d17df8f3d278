#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/narrow.h"
#include "cli/verb.h"
#include "source/read.h"

namespace gpurec::cli {

// The traces that a verb reads, and the flags that narrow them. The functions that use those flags
// throw UsageError if one is malformed.
class Input {
 public:
  void Declare(Flags flags, const std::string& help = "A trace, or a folder of them");

  std::vector<std::string>& paths() { return paths_; }

  // Shows progress on a terminal if this takes long. It may be called again, for another pass.
  model::Catalog Read(model::Consumer& consumer) const;

  // The same flags, for one of the paths.
  Input With(const std::string& path) const;

  // For a verb that reads by itself, through a Narrower. The first may read the traces.
  analysis::Selection Selection() const;
  source::ReadOptions OptionsFor(analysis::Narrower& narrower) const;

  // Whether rows must pass through a Narrower.
  bool narrows() const;

  // For a Summarizer that is given these rows.
  analysis::SummaryOptions SummaryOptions() const;

 private:
  bool leaves_out() const;
  analysis::Selection Select() const;
  model::Catalog ReadAll(model::Consumer& consumer, const char* activity,
                         source::ReadOptions options = {}) const;

  std::vector<std::string> paths_;
  std::string from_;
  std::string to_;
  std::string steps_;
  std::string ranks_;
  std::string devices_;
  std::string name_;
  std::string step_zone_;
  std::string comm_;
  bool align_ = false;
  mutable source::ImportCache cache_;
  mutable std::optional<analysis::Selection> selection_;
};

}  // namespace gpurec::cli
