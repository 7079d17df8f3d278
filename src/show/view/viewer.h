#pragma once

#include <optional>

#include "analysis/summary/summary.h"
#include "read/files/read.h"
#include "show/view/describer.h"
#include "show/view/page.h"
#include "show/view/replacement.h"
#include "show/view/server.h"

namespace gpurec::view {

// Reads traces a moment at a time, and between those answers the page from what it has so far. That
// is how a large trace opens at once, and how a growing one is followed. web/viewer/types.d.ts has
// the routes. Threads: one at a time.
class Viewer final : model::Consumer {
 public:
  using State = files::Reader::State;

  // `headline` sums a trace up in a line. Throws Error.
  Viewer(std::span<const std::string> paths,
         std::function<std::string(const analysis::Summary&)> headline);

  // If this fails, the page says so and keeps what was read.
  State ReadFor(Duration time);

  // If so, another Viewer must take over.
  bool IsOutdated() const { return replacement_.HasHappened(); }

  // Throws Refusal.
  Response Answer(const Request& request) const;

 private:
  void OnRows(model::Batch batch) override;
  void OnSettled(Time time) override { summarizer_.OnSettled(time); }
  void WriteOverview(JsonWriter& json) const;
  void WriteFinding(JsonWriter& json, const analysis::Finding& finding) const;
  Time origin() const { return origin_.value_or(Time()); }

  std::string title_;
  std::string edition_ = RandomToken();  // Ids of lanes and looks hold within one.
  std::function<std::string(const analysis::Summary&)> headline_;
  Index index_;
  analysis::Summarizer summarizer_;
  std::optional<analysis::Summary> summary_;
  std::optional<Time> origin_;
  std::string failure_;
  double progress_ = 0;
  State state_ = State::kReading;
  files::Reader reader_;
  const model::Catalog& catalog_ = reader_.catalog();
  Replacement replacement_{catalog_};
};

}  // namespace gpurec::view
