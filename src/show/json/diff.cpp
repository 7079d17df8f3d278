#include "show/json/diff.h"

#include "show/text/diff.h"

namespace gpurec::report {
namespace {

using analysis::Amount;
using analysis::Change;
using analysis::Diff;

Json ToJson(const analysis::RunFigures& run) {
  const bool steps = run.steps > 0;
  return {{"steps", run.steps},
          {"step_source", OrNull(ToString(run.source))},
          {"median_step_ns", steps ? Json(run.median.count()) : Json()},
          {"p99_step_ns", steps ? Json(run.p99.count()) : Json()},
          {"median_prefill_ns",
           run.prefills.empty() ? Json() : Json(analysis::Percentile(run.prefills, 50).count())},
          {"span_ns", run.span.count()},
          {"findings", run.findings}};
}

enum class Keys : uint8_t { kTimes, kCounts, kHostTimes };  // Each has those before it too.

Json ToJson(const Amount& amount, const Diff& diff, Keys keys) {
  Json json;
  const auto add = [&](const std::string& key, auto in_all, auto per_step) {
    json[key] = in_all;
    json["step_" + key] = diff.by_steps ? Json(per_step) : Json();
  };
  add("total_ns", amount.total.count(), amount.step_total.count());
  if (keys >= Keys::kCounts) add("count", amount.count, amount.step_count);
  if (keys >= Keys::kHostTimes) {
    add("host_ns", amount.host_total.count(), amount.step_host_total.count());
  }
  return json;
}

Json ToJson(const std::vector<Change>& rows, const Diff& diff, Keys keys) {
  Json array = Json::array();
  for (const Change& row : rows) {
    array.push_back({{"name", OrNull(row.name)},
                     {"change_ns", (diff.GpuTime(row.after) - diff.GpuTime(row.before)).count()},
                     {"before", ToJson(row.before, diff, keys)},
                     {"after", ToJson(row.after, diff, keys)}});
  }
  return array;
}

}  // namespace

Json DiffJson(const Diff& diff) {
  Json came = Json::array();
  Json went = Json::array();
  for (const Change& row : diff.kernels) {
    if (row.came() || row.went()) (row.came() ? came : went).push_back(OrNull(row.name));
  }
  Json peaks = Json::array();
  for (const analysis::PeakChange& row : diff.peaks) {
    peaks.push_back({{"pool", OrNull(row.pool)},
                     {"before_bytes", OrNull(row.before)},
                     {"after_bytes", OrNull(row.after)}});
  }
  return {{"verdict", ToString(diff.verdict)},
          {"text", VerdictLine(diff)},
          {"basis", diff.by_steps ? "steps" : "span"},
          {"of_prefills", diff.of_prefills},
          {"change", diff.change},
          {"p", diff.tested ? Json(diff.p()) : Json()},
          {"before", ToJson(diff.runs.before)},
          {"after", ToJson(diff.runs.after)},
          {"per_step", diff.by_steps},
          {"overview", ToJson(diff.overview, diff, Keys::kTimes)},
          {"kernels", ToJson(diff.kernels, diff, Keys::kCounts)},
          {"came", came},
          {"went", went},
          {"lines", ToJson(diff.lines, diff, Keys::kCounts)},
          {"zones", ToJson(diff.zones, diff, Keys::kHostTimes)},
          {"peaks", peaks},
          {"notes", diff.notes}};
}

}  // namespace gpurec::report
