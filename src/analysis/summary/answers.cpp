#include "analysis/summary/answers.h"

#include "analysis/counters/counters.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kAnswersInABatch = 1024;

}  // namespace

Answerer::Answerer(SummaryOptions options, model::Consumer& rows, model::AnswerConsumer& answers)
    : rows_(rows), answers_(answers) {
  const bool wants_steps = answers.Wants(model::TableOf<model::StepRow>().name);
  if (answers.Wants(model::TableOf<model::IdlePart>().name)) {
    options.on_idle = [this](const model::IdlePart& part) {
      idle_.push_back(part);
      if (idle_.size() == kAnswersInABatch) HandOnIdle();
    };
  }
  if (answers.Wants(model::TableOf<model::CounterRow>().name)) sampling_.emplace();
  options.max_steps = wants_steps ? SIZE_MAX : 1;
  options.replays = false;
  if (wants_steps || options.on_idle) summarizer_.emplace(std::move(options));
}

void Answerer::OnRows(model::Batch batch) {
  rows_.OnRows(batch);
  if (sampling_) sampling_->OnRows(batch);
  if (summarizer_) summarizer_->OnRows(batch);
}

void Answerer::OnSettled(Time time) {
  rows_.OnSettled(time);
  if (summarizer_) summarizer_->OnSettled(time);
}

void Answerer::HandOnIdle() {
  if (!idle_.empty()) answers_.OnIdle(idle_);
  idle_.clear();
}

void Answerer::Finish(const model::Catalog& catalog) {
  if (sampling_) {
    for (const Profile& profile : MergeCounters(catalog, *sampling_).profiles)
      answers_.OnCounters(RowsOf(profile));
  }
  if (!summarizer_) return;
  const Summary summary = summarizer_->Finish(catalog);
  HandOnIdle();
  std::vector<model::StepRow> rows;
  for (const auto* owners : {&summary.devices, &summary.hosts}) {
    for (const DeviceSummary& owner : *owners) {
      const Steps& steps = owner.steps;
      for (const Step& step : steps.list) {
        if (rows.size() == kAnswersInABatch) answers_.OnSteps(std::exchange(rows, {}));
        rows.push_back({.device = owner.device,
                        .process = owner.process,
                        .number = step.number,
                        .source = ToString(steps.source),
                        .name = steps.last_launch != nullptr ? steps.last_launch->name : steps.name,
                        .start = step.start,
                        .end = step.end,
                        .busy = step.busy,
                        .ops = step.ops,
                        .steady = step.steady,
                        .kind = step.kind + 1U,
                        .request = step.request,
                        .phase = PhaseName(steps, step)});
      }
    }
  }
  if (!rows.empty()) answers_.OnSteps(rows);
}

std::string_view PhaseName(const Steps& steps, const Step& step) {
  if (steps.requests == 0) return {};
  return steps.IsPrefill(step) ? "prefill" : "decode";
}

}  // namespace gpurec::analysis
