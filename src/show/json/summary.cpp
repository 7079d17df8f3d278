#include "show/json/summary.h"

#include "analysis/summary/answers.h"
#include "read/model/enum_names.h"
#include "show/json/hardware.h"
#include "show/json/origin.h"

namespace gpurec::report {
namespace {

Json ToJson(const analysis::Excess& row) {
  return {{"name", NameJson(row.bucket->name)},
          {"idle", analysis::IsIdle(row.bucket->charge)},
          {"text", Describe(*row.bucket)},
          {"excess_ns", row.time.count()}};
}

Json ToJson(const analysis::Step& row, const analysis::Steps& steps) {
  return {{"step", row.number},
          {"start_ns", ToNs(row.start)},
          {"end_ns", ToNs(row.end)},
          {"busy_ns", row.busy.count()},
          {"ops", row.ops},
          {"steady", row.steady},
          {"kind", row.kind + 1},
          {"request", row.request > 0 ? Json(row.request) : Json()},
          {"phase", OrNull(PhaseName(steps, row))}};
}

Json TriggerJson(const model::Trigger& row) {
  return {{"kind", OrNull(model::ToString(row.kind))},
          {"start_ns", ToNs(row.start)},
          {"end_ns", ToNs(row.end)},
          {"excess_ns", row.excess > Duration::zero() ? Json(row.excess.count()) : Json()},
          {"text", row.text},
          {"cause", OrNull(row.cause)},
          {"origin", OrNull(row.origin)}};
}

Json ToJson(const analysis::Steps& steps) {
  if (steps.count == 0) return {};
  Json slowest = ToJson(steps.slowest, steps);
  Json& differences = slowest["differences"] = Json::array();
  for (const analysis::Excess& row : steps.slowest_excess) differences.push_back(ToJson(row));
  return {
      {"source", ToString(steps.source)},
      {"name", steps.name != nullptr ? Json(analysis::WithoutSerial(steps.name->text)) : Json()},
      {"count", steps.count},
      {"warm_up", steps.warm_up},
      {"steady_count", steps.steady_count},
      {"mean_ns", steps.mean().count()},
      {"requests", steps.requests > 0 ? Json(steps.requests) : Json()},
      {"median_prefill_ns", NsOrNull(steps.prefill_median)},
      {"micro_batches", steps.micro_batches > 0 ? Json(steps.micro_batches) : Json()},
      {"ends_with", steps.last_launch != nullptr ? NameJson(steps.last_launch->name) : Json()},
      {"median_ns", steps.median.count()},
      {"p99_ns", steps.p99.count()},
      {"sampled", steps.sampled},
      {"steady_start_ns", ToNs(steps.steady_start)},
      {"steady_end_ns", ToNs(steps.steady_end)},
      {"slowest", slowest}};
}

Json IdleJson(const analysis::IdleTimes& times) {
  Json idle;
  for (const analysis::IdleCause& cause : analysis::kIdleCauses)
    idle[std::string(cause.name) + "_ns"] = (times.*cause.time).count();
  return idle;
}

Json SteadyJson(const analysis::DeviceSummary& row) {
  const analysis::CriticalPath path = row.steady.Critical();
  const analysis::BusyTimes& times = row.steady.times;
  const analysis::IdleTimes idle = row.steady.Idle();
  return {{"busy_ns", times.busy.count()},
          {"compute_ns", times.compute.count()},
          {"exposed_comm_ns", times.exposed_comm().count()},
          {"exposed_copy_ns", times.exposed_copy().count()},
          {"untimed_ns", row.steady.Sum(analysis::Charge::kUntimed).total.count()},
          {"idle_ns", idle.total().count()},
          {"idle", IdleJson(idle)},
          {"critical_path",
           {{"work_ns", path.work.count()},
            {"host_ns", path.host.count()},
            {"other_ns", path.other.count()}}}};
}

Json ToJson(const analysis::DeviceSummary& row, bool knows_idle) {
  const model::Device* device = row.device;
  const analysis::BusyTimes& times = row.times;
  return WithDevice(row, {{"name", device != nullptr ? OrNull(device->name) : Json()},
                          {"host", device != nullptr ? OrNull(device->host) : Json()},
                          {"kernels", row.kernels},
                          {"kernel_ns", row.kernel_time.count()},
                          {"zones", row.of_zones ? Json(row.zones) : Json()},
                          {"span_ns", row.span.count()},
                          {"busy_ns", times.busy.count()},
                          {"busy_error_ns", NsOrNull(row.busy_error)},
                          {"compute_ns", times.compute.count()},
                          {"comm_ns", times.comm.count()},
                          {"exposed_comm_ns", times.exposed_comm().count()},
                          {"exposed_copy_ns", times.exposed_copy().count()},
                          {"untimed_ns", row.untimed.count()},
                          {"idle", knows_idle ? IdleJson(row.idle) : Json()},
                          {"steady", knows_idle ? SteadyJson(row) : Json()},
                          {"hardware", UtilizationJson(row.use)},
                          {"steps", ToJson(row.steps)}});
}

Json ToJson(const analysis::Finding& row) {
  Json json{
      {"id", row.id},         {"cost_ns", row.cost.count()}, {"saving_ns", NsOrNull(row.saving)},
      {"text", row.text},     {"share", row.share},          {"origin", OrNull(row.origin)},
      {"remedy", row.remedy}, {"start_ns", ToNs(row.start)}, {"end_ns", ToNs(row.end)}};
  json.update(WithDevice(*row.device, {{"devices", row.devices}}));
  return json;
}

Json ToJson(const analysis::Straggler& row) {
  return WithDevice(*row.device, {{"pid", OrNull(row.device->process->pid)},
                                  {"cost_ns", row.cost.count()},
                                  {"instead", row.instead ? ToJson(*row.instead) : Json()}});
}

Json ToJson(const analysis::RankShare& row) {
  return WithDevice(*row.device, {{"waiting_ns", row.waiting.count()},
                                  {"transfer_ns", row.transfer.count()},
                                  {"bubble_ns", row.bubble.count()},
                                  {"times_last", row.times_last},
                                  {"delay_ns", row.delay.count()},
                                  {"clock_offset_ns", row.clock_offset.count()},
                                  {"clock_error_ns", row.clock_error.count()}});
}

Json ToJson(const analysis::CollectiveTotals& row) {
  return {{"name", NameJson(row.name)},
          {"count", row.count},
          {"waiting_ns", row.waiting.count()},
          {"transfer_ns", row.transfer.count()}};
}

Json ToJson(const analysis::Bandwidth& row) {
  using Known = analysis::Bandwidth::Known;
  return {{"function", OrNull(model::ToString(row.function))},
          {"group_size", row.group_size != 0 ? Json(row.group_size) : Json()},
          {"count", row.count},
          {"bytes", row.bytes / row.count},
          {"waiting_ns", row.known == Known::kAll ? Json(row.waiting.count()) : Json()},
          {"transfer_ns", row.known != Known::kNothing ? Json(row.transfer.count()) : Json()},
          {"algorithm_bytes_per_second", OrNull(row.algorithm())},
          {"bus_bytes_per_second", OrNull(row.bus())},
          {"lower_bound", row.known == Known::kBound}};
}

Json SlowLinksJson(const analysis::Ranks& ranks) {
  return ArrayOf(ranks.slow_links, [&](const analysis::SlowLink& row) -> Json {
    return {{"ranks",
             ArrayOf(row.ranks, [&](size_t at) { return OrNull(ranks.shares[at].device->rank); })},
            {"function", OrNull(model::ToString(row.function))},
            {"bytes", row.bytes},
            {"transfer_ns", row.transfer.count()},
            {"usual_ns", row.usual.count()},
            {"cost_ns", row.cost.count()}};
  });
}

Json ToJson(const analysis::Totals& row) {
  Json json{{"name", NameJson(row.name)},
            {"count", row.count},
            {"total_ns", row.total.count()},
            {"max_ns", row.longest.count()}};
  if (row.bytes > 0) json["bytes"] = row.bytes;
  return json;
}

Json HowKnownJson(const analysis::Share& row) {
  return {{"inherited_ns", row.inherited.count()},
          {"captured_ns", row.captured.count()},
          {"uncertain_ns", row.uncertain.count()}};
}

Json ToJson(const analysis::Untimed& row) {
  return {{"name", NameJson(row.name)},
          {"kind", OrNull(model::ToString(row.kind))},
          {"state", OrNull(model::ToString(row.state))},
          {"count", row.count}};
}

Json ToJson(const analysis::LossTotal& row) {
  const model::LossText text = model::Explain(row.kind);
  return {{"source", text.source},
          {"what", text.what},
          {"reason", text.reason},
          {"count", row.count},
          {"text", text.explanation}};
}

Json ToJson(const model::Process& row) {
  return {{"host", OrNull(row.run->host)},
          {"pid", OrNull(row.pid)},
          {"rank", OrNull(row.rank)},
          {"command", OrNull(row.command)},
          {"ending", row.ending ? OrNull(model::ToString(row.ending->kind)) : Json()},
          {"code", row.ending ? OrNull(row.ending->code) : Json()}};
}

Json ToJson(const model::UntracedProcess& row) {
  return {{"host", OrNull(row.run->host)}, {"pid", row.pid}, {"command", OrNull(row.command)}};
}

Json RowsJson(const auto& rows) {
  return ArrayOf(rows, [](const auto& row) { return ToJson(row); });
}

Json KernelsJson(const analysis::Summary& summary) {
  std::map<const model::Name*, Json> past;
  for (const analysis::Totals& row : summary.whole_run_kernels) {
    past[row.name] = {{"count", row.count}, {"total_ns", row.total.count()}};
  }
  Json array = Json::array();
  const auto add = [&](const analysis::Totals& row) {
    Json& json = array.emplace_back(ToJson(row));
    json["class"] = ToString(row.work_class);
    if (summary.estimated) json["error_ns"] = row.error.count();
    if (auto whole = past.extract(row.name)) json["whole_run"] = std::move(whole.mapped());
  };
  for (const analysis::Totals& row : summary.kernels) add(row);
  for (const analysis::Totals& row : summary.whole_run_kernels) {
    if (!past.contains(row.name)) continue;
    const std::string_view name = row.name != nullptr ? row.name->text : std::string_view();
    add({.name = row.name, .work_class = analysis::ClassOfKernel(name)});
  }
  return array;
}

Json HostZonesJson(const analysis::Summary& summary) {
  Json array = Json::array();
  for (const analysis::Totals& row : summary.host_zones) {
    array.emplace_back(ToJson(row))["gpu_ns"] = row.gpu_time.count();
  }
  return array;
}

Json ToJson(const analysis::RecorderCost& cost) {
  return {{"ns", cost.time.count()},
          {"share", cost.share},
          {"budget", OrNull(cost.budget)},
          {"setup_ns", NsOrNull(cost.setup)}};
}

Json OriginShare(const analysis::Summary& summary) {
  if (summary.all_work.total == Duration::zero()) return {};
  return static_cast<double>(summary.with_origin.total.count()) /
         static_cast<double>(summary.all_work.total.count());
}

}  // namespace

Json WithDevice(const analysis::DeviceSummary& row, const Json& more) {
  Json json{{"rank", OrNull(row.rank)},
            {"device", row.device != nullptr ? Json(row.device->ordinal) : Json()}};
  json.update(more);
  return json;
}

Json SummaryJson(const analysis::Summary& summary, const model::Catalog& catalog) {
  Json steps = ToJson(summary.steps);
  if (!steps.is_null()) {
    steps["slowest"]["request_ids"] = RequestsIn(
        analysis::HostStep::Of(summary.steps.slowest, summary.steps.source), summary.requests);
  }
  const analysis::Ranks& ranks = summary.ranks;
  Json devices = Json::array();
  for (const auto& row : summary.devices) devices.push_back(ToJson(row, summary.knows_idle));
  return {{"complete", summary.complete},
          {"lost", summary.lost},
          {"devices", devices},
          {"kernels", KernelsJson(summary)},
          {"families", FamiliesJson(summary)},
          {"findings", RowsJson(summary.findings)},
          {"straggler", ranks.straggler ? ToJson(*ranks.straggler) : Json()},
          {"start_ns", ToNs(summary.start)},
          {"start_up_ns", NsOrNull(summary.start_up)},
          {"steps", steps},
          {"triggers", ArrayOf(catalog.triggers, TriggerJson)},
          {"estimated", summary.estimated},
          {"unsampled", summary.unsampled},
          {"recorder_cost", summary.recorder_cost ? ToJson(*summary.recorder_cost) : Json()},
          {"kept_from_ns", summary.kept_from ? Json(ToNs(*summary.kept_from)) : Json()},
          {"origin_share", OriginShare(summary)},
          {"origins", HowKnownJson(summary.with_origin)},
          {"ranks", RowsJson(ranks.shares)},
          {"missing_ranks", ranks.missing},
          {"collectives", RowsJson(ranks.collectives)},
          {"unmatched_collectives", ranks.unmatched},
          {"partial_collectives", ranks.partial},
          {"bandwidths", RowsJson(ranks.bandwidths)},
          {"slow_links", SlowLinksJson(ranks)},
          {"transfers", RowsJson(summary.transfers)},
          {"calls", RowsJson(summary.calls)},
          {"host_zones", HostZonesJson(summary)},
          {"gpu_zones", RowsJson(summary.gpu_zones)},
          {"untimed", RowsJson(summary.untimed)},
          {"losses", RowsJson(summary.losses)},
          {"processes", RowsJson(catalog.processes)},
          {"untraced_processes", RowsJson(catalog.untraced)},
          {"notes", summary.notes},
          {"why_empty", OrNull(summary.why_empty)}};
}

Json BreakdownJson(const analysis::Summary& summary, const analysis::BreakdownOptions& options) {
  using analysis::Grouping;
  Json rows = Json::array();
  for (const analysis::Share& row : BreakDown(summary, options)) {
    Json& json = rows.emplace_back(
        Json{{"name", OrNull(row.name)}, {"count", row.count}, {"total_ns", row.total.count()}});
    json.update(HowKnownJson(row));
    if (options.weight == analysis::Weight::kWork && summary.hardware)
      json["hardware"] = ReachJson(summary.hardware->ReachOf(row.work));
    if (options.weight == analysis::Weight::kIdle) json["steady_ns"] = row.steady.count();
    if (options.weight == analysis::Weight::kCritical) json["waiting_ns"] = row.on_host.count();
    if (options.by == Grouping::kLine || options.by == Grouping::kFunction) {
      json["file"] = NameJson(row.site.file);
      json["line"] = row.site.line != 0 ? Json(row.site.line) : Json();
      json["function"] = NameJson(row.site.function);
    } else if (options.by == Grouping::kModule) {
      json["model"] = NameJson(row.module != nullptr ? row.module->Model().name : nullptr);
      json["class"] = NameJson(row.module != nullptr ? row.module->type : nullptr);
      json.update({{"self_ns", row.self.count()},
                   {"forward_ns", row.forward.count()},
                   {"backward_ns", row.backward.count()}});
    } else if (options.by != Grouping::kKernel) {
      json["host_count"] = row.host_count;
      json["host_ns"] = row.host_time.count();
      if (options.by == Grouping::kZone) json["self_ns"] = row.self.count();
    }
  }
  return rows;
}

Json StepListJson(const analysis::Summary& summary) {
  const auto requests = RequestsByStep(summary.steps, summary.requests);
  return ArrayOf(summary.steps.list,
                 [&, held = requests.begin()](const analysis::Step& step) mutable {
                   Json json = ToJson(step, summary.steps);
                   json["request_ids"] = *held++;
                   return json;
                 });
}

Json RequestListJson(const analysis::Summary& summary) {
  return ArrayOf(
      ByRequest(summary.steps, summary.requests), [&](const analysis::RequestTotal& row) -> Json {
        return {{"name", row.name},
                {"start_ns", ToNs(row.start)},
                {"end_ns", row.end != Time::max() ? Json(ToNs(row.end)) : Json()},
                {"zones", row.zones},
                {"steps", row.steps},
                {"slowest", row.slowest != nullptr ? ToJson(*row.slowest, summary.steps) : Json()}};
      });
}

}  // namespace gpurec::report
