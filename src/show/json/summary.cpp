#include "show/json/summary.h"

#include "read/model/enum_names.h"
#include "show/json/origin.h"

namespace gpurec::report {
namespace {

// The keys that say which row of "devices" is meant, followed by `more`.
Json WithDevice(const analysis::DeviceSummary& row, const Json& more) {
  Json json{{"rank", OrNull(row.rank)},
            {"device", row.device != nullptr ? Json(row.device->ordinal) : Json()}};
  json.update(more);
  return json;
}

Json ToJson(const analysis::Excess& row) {
  return {{"name", NameJson(row.bucket->name)},
          {"idle", analysis::IsIdle(row.bucket->charge)},
          {"text", Describe(*row.bucket)},
          {"excess_ns", row.time.count()}};
}

Json ToJson(const analysis::Step& row) {
  return {{"step", row.number},      {"start_ns", ToNs(row.start)},
          {"end_ns", ToNs(row.end)}, {"busy_ns", row.busy.count()},
          {"ops", row.ops},          {"steady", row.steady}};
}

Json ToJson(const analysis::Steps& steps) {
  if (steps.count == 0) return {};
  Json slowest = ToJson(steps.slowest);
  Json& differences = slowest["differences"] = Json::array();
  for (const analysis::Excess& row : steps.slowest_excess) differences.push_back(ToJson(row));
  return {
      {"source", ToString(steps.source)},
      {"name", steps.name != nullptr ? Json(analysis::WithoutSerial(steps.name->text)) : Json()},
      {"count", steps.count},
      {"warm_up", steps.warm_up},
      {"median_ns", steps.median.count()},
      {"p99_ns", steps.p99.count()},
      {"sampled", steps.sampled},
      {"steady_start_ns", ToNs(steps.steady_start)},
      {"steady_end_ns", ToNs(steps.steady_end)},
      {"slowest", slowest}};
}

Json ToJson(const analysis::DeviceSummary& row, bool knows_idle) {
  const model::Device* device = row.device;
  const analysis::BusyTimes& times = row.times;
  Json idle;
  for (const analysis::IdleCause& cause : analysis::kIdleCauses) {
    if (knows_idle) idle[std::string(cause.name) + "_ns"] = (row.idle.*cause.time).count();
  }
  return WithDevice(row,
                    {{"name", device != nullptr ? OrNull(device->name) : Json()},
                     {"host", device != nullptr ? OrNull(device->host) : Json()},
                     {"kernels", row.kernels},
                     {"kernel_ns", row.kernel_time.count()},
                     {"span_ns", row.span.count()},
                     {"busy_ns", times.busy.count()},
                     {"busy_error_ns", row.busy_error ? Json(row.busy_error->count()) : Json()},
                     {"compute_ns", times.compute.count()},
                     {"comm_ns", times.comm.count()},
                     {"exposed_comm_ns", times.exposed_comm().count()},
                     {"exposed_copy_ns", times.exposed_copy().count()},
                     {"untimed_ns", row.untimed.count()},
                     {"idle", idle},
                     {"steps", ToJson(row.steps)}});
}

Json ToJson(const analysis::Finding& row) {
  Json json{{"id", row.id},
            {"cost_ns", row.cost.count()},
            {"text", row.text},
            {"share", row.share},
            {"origin", OrNull(row.origin)},
            {"remedy", row.remedy},
            {"start_ns", ToNs(row.start)},
            {"end_ns", ToNs(row.end)}};
  json.update(WithDevice(*row.device, {{"devices", row.devices}}));
  return json;
}

Json ToJson(const analysis::Straggler& row) {
  return WithDevice(*row.device, {{"cost_ns", row.cost.count()},
                                  {"instead", row.instead ? ToJson(*row.instead) : Json()}});
}

Json ToJson(const analysis::RankShare& row) {
  return WithDevice(*row.device, {{"waiting_ns", row.waiting.count()},
                                  {"transfer_ns", row.transfer.count()},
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
          {"setup_ns", cost.setup ? Json(cost.setup->count()) : Json()}};
}

Json OriginShare(const analysis::Summary& summary) {
  if (summary.all_work.total == Duration::zero()) return {};
  return static_cast<double>(summary.with_origin.total.count()) /
         static_cast<double>(summary.all_work.total.count());
}

}  // namespace

Json SummaryJson(const analysis::Summary& summary, const model::Catalog& catalog) {
  const analysis::Ranks& ranks = summary.ranks;
  Json devices = Json::array();
  for (const auto& row : summary.devices) devices.push_back(ToJson(row, summary.knows_idle));
  return {{"complete", summary.complete},
          {"lost", summary.lost},
          {"devices", devices},
          {"kernels", KernelsJson(summary)},
          {"findings", RowsJson(summary.findings)},
          {"straggler", ranks.straggler ? ToJson(*ranks.straggler) : Json()},
          {"start_ns", ToNs(summary.start)},
          {"start_up_ns", summary.start_up ? Json(summary.start_up->count()) : Json()},
          {"steps", ToJson(summary.steps)},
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
  for (const analysis::Share& row : BreakDown(summary.work.entries, summary.host_zones, options)) {
    Json& json = rows.emplace_back(
        Json{{"name", OrNull(row.name)}, {"count", row.count}, {"total_ns", row.total.count()}});
    json.update(HowKnownJson(row));
    if (options.by == Grouping::kLine || options.by == Grouping::kFunction) {
      json["file"] = NameJson(row.site.file);
      json["line"] = row.site.line != 0 ? Json(row.site.line) : Json();
      json["function"] = NameJson(row.site.function);
    } else if (options.by != Grouping::kKernel) {
      json["host_count"] = row.host_count;
      json["host_ns"] = row.host_time.count();
      if (options.by == Grouping::kZone) json["self_ns"] = row.self.count();
    }
  }
  return rows;
}

Json StepListJson(const analysis::Steps& steps) { return RowsJson(steps.list); }

}  // namespace gpurec::report
