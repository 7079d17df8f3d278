#pragma once

#include <optional>
#include <vector>

#include "analysis/counters/sampling.h"
#include "analysis/summary/summary.h"
#include "read/model/tables/tables.h"

namespace gpurec::analysis {

// Hands rows on, and works out beside them those of the tables idle, steps and device_counters that
// are wanted. Ownership: borrows `rows` and `answers`.
class Answerer final : public model::Consumer {
 public:
  Answerer(SummaryOptions options, model::Consumer& rows, model::AnswerConsumer& answers);

  void OnRows(model::Batch batch) override;
  void OnSettled(Time time) override;

  // Gives the last of the idle time, and all the steps. May be called once.
  void Finish(const model::Catalog& catalog);

 private:
  void HandOnIdle();

  model::Consumer& rows_;
  model::AnswerConsumer& answers_;
  std::optional<SamplingCheck> sampling_;  // Only for device_counters.
  std::optional<Summarizer> summarizer_;
  std::vector<model::IdlePart> idle_;
};

// "prefill" or "decode". Empty if the steps are not known to be requests.
std::string_view PhaseName(const Steps& steps, const Step& step);

}  // namespace gpurec::analysis
