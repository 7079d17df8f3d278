#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/summary/answers.h"
#include "analysis/summary/narrow.h"
#include "read/files/read.h"

namespace gpurec::report {

// The values of the flags that narrow a reading, as they were typed. Empty where there is none.
struct Narrowing {
  std::string from;
  std::string to;
  std::string steps;
  std::string ranks;
  std::string devices;
  std::string name;
  std::string step_zone;
  std::string comm;
  bool align = false;
};

// The traces that a report is made from, and the part of them that is wanted. The functions that
// use the narrowing throw UsageError if it is malformed.
// Threads: one at a time. A copy shares what has been imported, and may be used beside it.
class Input {
 public:
  // Gives what is told of the progress of one pass, and is kept until that ends.
  using Watcher = std::function<files::Progress(const char* activity)>;

  std::vector<std::string>& paths() { return paths_; }
  const std::vector<std::string>& paths() const { return paths_; }
  Narrowing& narrowing() { return narrowing_; }
  const Narrowing& narrowing() const { return narrowing_; }
  void Watch(Watcher watcher) { watcher_ = std::move(watcher); }

  // Does now all that needs doing only once, so that a bad path or flag is told now.
  void Prepare() const;

  // Makes it one part of a job. With no clock it is narrowed only by rank, as it must be to find
  // that.
  void BecomePart(std::optional<analysis::JobClock> clock);

  // It may be called again, for another pass.
  model::Catalog Read(model::Consumer& consumer) const;

  // The same, with the tables that the analysis works out.
  template <class Tables>
  model::Catalog ReadTables(Tables& tables) const {
    analysis::Answerer answerer(SummaryOptions(), tables, tables);
    model::Catalog catalog = Read(answerer);
    answerer.Finish(catalog);
    return catalog;
  }

  // The same narrowing, for one of the paths.
  Input With(const std::string& path) const;

  // For a caller that reads by itself, through a Narrower. The first may read the traces.
  analysis::Selection Selection() const;
  files::ReadOptions OptionsFor(analysis::Narrower& narrower) const;

  // Whether rows must pass through a Narrower.
  bool narrows() const;

  // For a Summarizer that is given these rows.
  analysis::SummaryOptions SummaryOptions() const;

 private:
  bool leaves_out() const;
  files::Progress ProgressOf(const char* activity) const;
  analysis::Selection Select() const;
  model::Catalog ReadAll(model::Consumer& consumer, const char* activity,
                         files::ReadOptions options = {}) const;

  std::vector<std::string> paths_;
  Narrowing narrowing_;
  std::optional<analysis::JobClock> job_;
  Watcher watcher_;
  mutable files::ImportCache cache_;
  mutable std::optional<analysis::Selection> selection_;
};

}  // namespace gpurec::report
