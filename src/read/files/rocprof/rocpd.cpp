#include "read/files/capture/formats.h"
#include "read/files/capture/string_table.h"
#include "read/files/parse/json.h"
#include "read/files/rocprof/rocprof.h"

namespace gpurec::imports {
namespace {

using Row = Database::Row;

constexpr std::string_view kProcesses = "rocpd_info_process";

class TextReader final : public Reader {
 public:
  explicit TextReader(std::string_view text) : rest_(text) {}

  size_t Read(std::span<char> into) override { return TakeFrom(rest_, into); }

 private:
  std::string_view rest_;
};

// One member of a small JSON object, or nothing.
std::string MemberOf(std::string_view object, std::string_view member) {
  TextReader reader(object);
  Remarks unused;
  Json json(reader, unused, object.size() + 1);
  std::string value;
  try {
    json.Members([&](std::string_view key) {
      if (key == member) {
        value = json.Text();
      } else {
        json.Skip();
      }
    });
  } catch (const Json::Broken&) {
    return value;  // rocprofv3 does not escape every message.
  }
  return value;
}

// Reads the tables of one recording, whose names all end with its id.
class Rocpd {
 public:
  Rocpd(Database& database, Capture& capture, std::string suffix, int64_t index)
      : database_(database), capture_(capture), suffix_(std::move(suffix)), index_(index) {}

  void Read() {
    ReadMachine();
    ReadRegions();
    ReadKernels();
    ReadMemory();
  }

 private:
  void ReadMachine();
  void ReadRegions();
  void ReadKernels();
  void ReadMemory();

  std::string Table(std::string_view name) const { return "rocpd_" + std::string(name) + suffix_; }

  // For the id of a process or an agent, which each recording counts anew.
  int64_t Key(std::optional<int64_t> id) const { return (index_ << 32) | Narrow(id); }

  ThreadId Thread(std::optional<int64_t> process, std::optional<int64_t> thread);

  // From the first five columns, which all tables of events share.
  Record Begin(const Row& row);

  Database& database_;
  Capture& capture_;
  std::string suffix_;
  int64_t index_;
  StringTable strings_{database_, Table("string"), "string", capture_};
  Database::Index events_{database_, Table("event"), "id", {"stack_id", "category_id", "extdata"}};
  Database::Index threads_{database_, Table("info_thread"), "id", {"tid"}};
};

void Rocpd::ReadMachine() {
  database_.Scan(Table("info_node"), {"hostname"},
                 [&](const Row& row) { capture_.host = row.Text(0); });
  database_.Scan(Table("info_process"), {"id", "pid", "command"}, [&](const Row& row) {
    Capture::Process& process = capture_[capture_.FindProcess(Key(row.Whole(0)))];
    process.pid = Narrow(row.Whole(1));
    process.command = capture_.dictionary.Name(row.Text(2));
    capture_.command = row.Text(2);
  });
  database_.Scan(Table("info_agent"), {"id", "type_index", "product_name", "name", "extdata"},
                 [&](const Row& row) {
                   capture_.DescribeDevice(
                       Key(row.Whole(0)),
                       {.ordinal = Narrow(row.Whole(1)),
                        .name = capture_.dictionary.Name(row.Text(row.Text(2).empty() ? 3 : 2)),
                        .multiprocessors = Narrow(ParseWhole(MemberOf(row.Text(4), "cu_count")))});
                 });
}

void Rocpd::ReadRegions() {
  const auto add = [this](const Record& region, std::optional<int64_t> event_id,
                          std::optional<int64_t> name_id) {
    const Row event = events_[event_id];
    const std::string_view domain = capture_.dictionary[strings_.Name(event.Whole(1))];
    const bool is_marker = domain.starts_with("MARKER");
    if (!is_marker && !name_id) {
      capture_.remarks.Count(kOtherRecords);
      return;
    }
    const std::string message = is_marker ? MemberOf(event.Text(2), "message") : "";
    AddRegion(capture_, region, domain, message.empty() ? strings_.Text(name_id) : message);
  };
  database_.ScanEvents(Table("region"), {"start", "end", "pid", "tid", "event_id", "name_id"},
                       [&](const Row& row) { add(Begin(row), row.Whole(4), row.Whole(5)); });
  Database::Index tracks(database_, Table("track"), "id", {"pid", "tid"});
  database_.ScanEvents(Table("sample"), {"timestamp", "track_id", "event_id"}, [&](const Row& row) {
    const Row track = tracks[row.Whole(1)];
    add({.start = row.Time(0),
         .end = row.Time(0),
         .thread = Thread(track.Whole(0), track.Whole(1))},
        row.Whole(2), std::nullopt);
  });
}

void Rocpd::ReadKernels() {
  Database::Index symbols(database_, Table("info_kernel_symbol"), "id",
                          {"kernel_name", "display_name", "arch_vgpr_count"});
  database_.ScanEvents(
      Table("kernel_dispatch"),
      {"start", "end", "pid", "tid", "event_id", "stream_id", "agent_id", "kernel_id",
       "grid_size_x", "grid_size_y", "grid_size_z", "workgroup_size_x", "workgroup_size_y",
       "workgroup_size_z", "group_segment_size", "private_segment_size"},
      [&](const Row& row) {
        const auto size = [&](int column) { return Narrow(row.Whole(column)); };
        const Row symbol = symbols[row.Whole(7)];
        const std::string_view name = KernelName(symbol.Text(symbol.Text(0).empty() ? 1 : 0));
        if (name.empty()) capture_.remarks.Count(kNameMissing);
        Record kernel = Begin(row);
        kernel.kind = Kind::kOp;
        kernel.op = event::OpKind::kKernel;
        kernel.stream = event::StreamId{size(5)};
        kernel.device = capture_.FindDevice(Key(row.Whole(6)));
        kernel.subject = Number(capture_.dictionary.Name(name));
        kernel.extra =
            capture_.dictionary.ShapeNumber(ShapeOf({.work_items = {size(8), size(9), size(10)},
                                                     .workgroup = {size(11), size(12), size(13)},
                                                     .lds_bytes = row.Whole(14),
                                                     .scratch_bytes = row.Whole(15),
                                                     .registers = Narrow(symbol.Whole(2))}));
        capture_.Add(kernel);
      });
}

void Rocpd::ReadMemory() {
  database_.ScanEvents(Table("memory_copy"),
                       {"start", "end", "pid", "tid", "event_id", "stream_id", "size", "name_id",
                        "src_agent_id", "dst_agent_id"},
                       [&](const Row& row) {
                         Record copy = Begin(row);
                         copy.stream = event::StreamId{Narrow(row.Whole(5))};
                         copy.amount = Unsigned(row.Whole(6));
                         AddCopy(capture_, copy, strings_.Text(row.Whole(7)), Key(row.Whole(8)),
                                 Key(row.Whole(9)));
                       });
  database_.ScanEvents(
      Table("memory_allocate"),
      {"start", "end", "pid", "tid", "event_id", "queue_id", "size", "level", "type", "agent_id"},
      [&](const Row& row) {
        if (row.Text(7) != "SCRATCH") {
          capture_.remarks.Count(kOtherRecords);
          return;
        }
        Record scratch = Begin(row);
        scratch.stream = event::StreamId{Narrow(row.Whole(5))};
        scratch.amount = Unsigned(row.Whole(6));
        scratch.device = capture_.FindDevice(Key(row.Whole(9)));
        AddScratch(capture_, scratch, row.Text(8));
      });
}

ThreadId Rocpd::Thread(std::optional<int64_t> process, std::optional<int64_t> thread) {
  return capture_.FindThread(capture_.FindProcess(Key(process)),
                             threads_[thread].Whole(0).value_or(thread.value_or(0)));
}

Record Rocpd::Begin(const Row& row) {
  const ThreadId thread = Thread(row.Whole(2), row.Whole(3));
  return {.start = row.Time(0),
          .end = row.Time(1),
          .link = ScopedLink(capture_[thread].process, events_[row.Whole(4)].Whole(0)),
          .thread = thread};
}

}  // namespace

bool ReadRocpd(Database& database, Capture& capture) {
  int64_t index = 0;
  for (const std::string& table : database.TablesStartingWith(kProcesses)) {
    capture.format = "rocpd";
    capture.api = event::Api::kHsa;
    const std::string suffix = table.substr(kProcesses.size());
    if (database.Has("rocpd_timestamp" + suffix)) {
      throw Error(
          "it has rocpd's schema 4, and this build reads 3; run: rocpd convert -i FILE "
          "--output-format csv");
    }
    Rocpd(database, capture, suffix, index++).Read();
  }
  return index > 0;
}

}  // namespace gpurec::imports
