#include "base/text.h"
#include "read/files/capture/copies.h"
#include "read/files/capture/formats.h"
#include "read/files/capture/pytorch.h"
#include "read/files/capture/string_table.h"
#include "read/files/parse/decimal.h"
#include "read/files/rocprof/rocprof.h"

namespace gpurec::imports {
namespace {

using event::OpKind;
using Row = Database::Row;

OpKind KindOf(std::string_view type, bool is_named) {
  const auto says = [&](std::string_view word) { return ContainsInAnyCase(type, word); };
  if (says("copy") || says("memcpy")) return OpKind::kCopy;
  if (says("fill") || says("memset")) return OpKind::kFill;
  if (says("barrier") || says("marker")) return OpKind::kUnknown;
  return is_named || says("kernel") || says("task") ? OpKind::kKernel : OpKind::kUnknown;
}

void ReadCalls(Database& database, StringTable& strings, Capture& capture) {
  // From schema 3 on, arguments have a table of their own.
  StringTable arguments(database, database.Has("rocpd_ustring") ? "rocpd_ustring" : "rocpd_string",
                        "string", capture);
  database.ScanEvents("rocpd_api", {"start", "end", "pid", "tid", "id", "apiName_id", "args_id"},
                      [&](const Row& row) {
                        const ProcessId process = capture.FindProcess(row.Whole(2).value_or(0));
                        Record record{
                            .start = row.Time(0),
                            .end = row.Time(1),
                            .link = Unsigned(row.Whole(4)),
                            .thread = capture.FindThread(process, row.Whole(3).value_or(0))};
                        const event::NameId name_id = strings.Name(row.Whole(5));
                        const std::string_view name = capture.dictionary[name_id];
                        if (name == "UserMarker") {
                          if (record.start == record.end) record.kind = Kind::kMark;
                          NameZone(capture, record, arguments.Text(row.Whole(6)));
                        } else if (name.starts_with("aten::")) {
                          NameZone(capture, record, name, event::SiteKind::kOperator);
                        } else {
                          if (name.starts_with("cuda")) capture.api = event::Api::kCuda;
                          record.kind = Kind::kCall;
                          record.subject = Number(name_id);
                        }
                        capture.Add(record);
                      });
}

Shape ShapeOfLaunch(const Row& launch) {
  const auto size = [&](int column) { return Narrow(launch.Whole(column)); };
  return {.grid = {size(0), size(1), size(2)},
          .block = {size(3), size(4), size(5)},
          .shared_bytes = event::ToMaybe(launch.Whole(6))};
}

void ReadOps(Database& database, StringTable& strings, Capture& capture) {
  Database::Index launches(database, "rocpd_api_ops", "op_id", {"api_id"});
  Database::Index kernels(
      database, "rocpd_kernelapi", "api_ptr_id",
      {"gridX", "gridY", "gridZ", "workgroupX", "workgroupY", "workgroupZ", "groupSegmentSize"});
  Database::Index copies(database, "rocpd_copyapi", "api_ptr_id", {"size"});
  database.ScanEvents(
      "rocpd_op", {"start", "end", "id", "gpuId", "queueId", "description_id", "opType_id"},
      [&](const Row& row) {
        const event::NameId name = strings.Name(row.Whole(5));
        const event::NameId type = strings.Name(row.Whole(6));
        const std::optional<int64_t> call = launches[row.Whole(2)].Whole(0);
        Record op{.start = row.Time(0),
                  .end = row.Time(1),
                  .link = Unsigned(call),
                  .subject = Number(name != event::NameId::kNone ? name : type),
                  .stream = event::StreamId{Narrow(row.Whole(4))},
                  .device = capture.FindDevice(row.Whole(3).value_or(0)),
                  .kind = Kind::kOp,
                  .op = KindOf(capture.dictionary[type], name != event::NameId::kNone)};
        if (op.op == OpKind::kUnknown) {
          capture.remarks.Count(kNotWork);
          return;
        }
        if (op.op == OpKind::kKernel) {
          op.extra = capture.dictionary.ShapeNumber(ShapeOfLaunch(kernels[call]));
        } else {
          op.amount = Unsigned(copies[call].Whole(0));
          ReadDirection(capture.dictionary[type], op);
        }
        capture.Add(op);
      });
}

}  // namespace

bool ReadRpd(Database& database, Capture& capture) {
  if (!database.Has("rocpd_op") && !database.Has("rocpd_api")) return false;
  capture.format = "rpd";
  capture.api = event::Api::kHsa;
  capture.calls_imply_kernels = true;
  capture.work_is_as_called = true;
  StringTable strings(database, "rocpd_string", "string", capture);
  ReadCalls(database, strings, capture);
  ReadOps(database, strings, capture);
  return true;
}

}  // namespace gpurec::imports
