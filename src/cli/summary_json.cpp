#include "cli/json.h"
#include "cli/summary_output.h"
#include "model/words.h"

namespace gpurec::cli {
namespace {

Json NameOf(const model::Name* name) { return name != nullptr ? Json(name->text) : Json(); }

Json ToJson(const analysis::DeviceSummary& row) {
  const model::Device* device = row.device;
  const analysis::BusyTimes& times = row.times;
  return {{"rank", OrNull(row.rank)},
          {"device", device != nullptr ? Json(device->ordinal) : Json()},
          {"name", device != nullptr ? OrNull(device->name) : Json()},
          {"host", device != nullptr ? OrNull(device->host) : Json()},
          {"kernels", row.kernels},
          {"kernel_ns", row.kernel_time.count()},
          {"span_ns", times.span.count()},
          {"busy_ns", times.busy.count()},
          {"compute_ns", times.compute.count()},
          {"comm_ns", times.comm.count()},
          {"exposed_comm_ns", times.exposed_comm.count()},
          {"exposed_copy_ns", times.exposed_copy.count()}};
}

Json ToJson(const analysis::Totals& row) {
  Json json{{"name", NameOf(row.name)},
            {"count", row.count},
            {"total_ns", row.total.count()},
            {"max_ns", row.longest.count()}};
  if (row.bytes > 0) json["bytes"] = row.bytes;
  return json;
}

Json ToJson(const analysis::Untimed& row) {
  return {{"name", NameOf(row.name)},
          {"kind", OrNull(model::WordFor(row.kind))},
          {"state", OrNull(model::WordFor(row.state))},
          {"count", row.count}};
}

Json ToJson(const analysis::LossTotal& row) {
  const model::LossWords words = model::WordsFor(row.kind);
  return {{"source", words.source},
          {"reason", words.reason},
          {"count", row.count},
          {"text", words.explanation}};
}

Json ToJson(const model::Process& row) {
  return {{"host", OrNull(row.run->host)},
          {"pid", OrNull(row.pid)},
          {"rank", OrNull(row.rank)},
          {"command", OrNull(row.command)},
          {"ending", row.ending ? OrNull(model::WordFor(row.ending->kind)) : Json()},
          {"code", row.ending ? OrNull(row.ending->code) : Json()}};
}

Json ToJson(const model::UntracedProcess& row) {
  return {{"host", OrNull(row.run->host)}, {"pid", row.pid}, {"command", OrNull(row.command)}};
}

Json ArrayOf(const auto& rows) {
  Json array = Json::array();
  for (const auto& row : rows) array.push_back(ToJson(row));
  return array;
}

}  // namespace

std::string SummaryJson(const analysis::Summary& summary, const model::Catalog& catalog) {
  const Json json{{"complete", summary.complete},
                  {"lost", summary.lost},
                  {"devices", ArrayOf(summary.devices)},
                  {"kernels", ArrayOf(summary.kernels)},
                  {"findings", Json::array()},
                  {"straggler", nullptr},
                  {"transfers", ArrayOf(summary.transfers)},
                  {"calls", ArrayOf(summary.calls)},
                  {"host_zones", ArrayOf(summary.host_zones)},
                  {"gpu_zones", ArrayOf(summary.gpu_zones)},
                  {"untimed", ArrayOf(summary.untimed)},
                  {"losses", ArrayOf(summary.losses)},
                  {"processes", ArrayOf(catalog.processes)},
                  {"untraced_processes", ArrayOf(catalog.untraced)},
                  {"notes", summary.notes},
                  {"why_empty", OrNull(summary.why_empty)}};
  return Dump(json, 2) + "\n";
}

}  // namespace gpurec::cli
