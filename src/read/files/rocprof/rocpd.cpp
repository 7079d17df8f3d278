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

// What the rows of all tables of events begin with. Those of a table's own start at kOwn.
enum Column : uint8_t {
  kStart = 0,
  kEnd = 1,
  kEvent = 2,
  kTrack = 3,
  kPlace = 4,
  kOwn = kPlace + 5
};

// Reads the tables of one recording, whose names all end with its id. What a schema has is known by
// its columns: 4 moves the thread, agent, queue and stream of an event to its track, and 4.0 also
// moves its times to a table of their own.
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
  struct Event {
    Record record;  // With its times, thread, link and stream.
    std::optional<int64_t> agent;
    std::optional<int64_t> queue;
  };

  void ReadMachine();
  void ReadRegions();
  void ReadKernels();
  void ReadMemory();

  std::string Table(std::string_view name) const { return "rocpd_" + std::string(name) + suffix_; }

  // For the id of a process or an agent, which each recording counts anew.
  int64_t Key(std::optional<int64_t> id) const { return (index_ << 32) | Narrow(id); }

  // 0 for none. Agent 0 is a CPU, so NULL must not be taken for it.
  uint16_t DeviceOf(std::optional<int64_t> agent) {
    return agent ? capture_.FindDevice(Key(agent)) : 0;
  }

  // Calls `take` with each Event and its row, which has the `own` columns from kOwn on.
  void ScanEvents(std::string_view name, auto take, auto... own) {
    const std::string table = Table(name);
    std::string start = name == "sample" ? "timestamp" : "start";
    std::string end = name == "sample" ? "timestamp" : "end";
    const bool has_time_ids = database_.Has(table, start + "_id");
    if (has_time_ids) {
      start += "_id";
      end += "_id";
    }
    database_.ScanEvents(table,
                         {start, end, "event_id", "track_id", "pid", "tid", "agent_id", "queue_id",
                          "stream_id", own...},
                         [&](const Row& row) { take(EventOf(row, has_time_ids), row); });
  }

  Event EventOf(const Row& row, bool has_time_ids);

  Database& database_;
  Capture& capture_;
  std::string suffix_;
  int64_t index_;
  StringTable strings_{database_, Table("string"), "string", capture_};
  Database::Index events_{database_, Table("event"), "id", {"stack_id", "category_id", "extdata"}};
  Database::Index threads_{database_, Table("info_thread"), "id", {"tid"}};
  Database::Index times_{database_, Table("timestamp"), "id", {"value"}};
  Database::Index tracks_{
      database_, Table("track"), "id", {"pid", "tid", "agent_id", "queue_id", "stream_id"}};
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
  StringTable categories = database_.Has(Table("info_category"))
                               ? StringTable(database_, Table("info_category"), "name", capture_)
                               : StringTable(database_, Table("string"), "string", capture_);
  for (const bool are_samples : {false, true}) {
    const auto add = [&](Event region, const Row& row) {
      const Row event = events_[row.Whole(kEvent)];
      std::string_view domain = capture_.dictionary[categories.Name(event.Whole(1))];
      const bool is_marker = domain.starts_with("MARKER") || domain == "marker_api";
      if (!is_marker && are_samples) {
        capture_.remarks.Count(kOtherRecords);
        return;
      }
      // Of a range's text and the call that began it, either may be the name and the other the
      // message. Schema 4 has one category for all of ROCTx, in which only ranges have a message.
      const std::string message = is_marker ? MemberOf(event.Text(2), "message") : "";
      if (domain == "marker_api" && !message.empty()) domain = kRanges;
      const std::string_view name = strings_.Text(row.Whole(kOwn));
      const bool names_the_call = name.empty() || name.starts_with("roctx");
      AddRegion(capture_, region.record, domain,
                names_the_call && !message.empty() ? message : name);
    };
    ScanEvents(are_samples ? "sample" : "region", add, "name_id");
  }
}

void Rocpd::ReadKernels() {
  Database::Index symbols(database_, Table("info_kernel_symbol"), "id",
                          {"kernel_name", "display_name", "arch_vgpr_count"});
  const auto add = [&](Event event, const Row& row) {
    const auto size = [&](int column) { return Narrow(row.Whole(kOwn + column)); };
    const Row symbol = symbols[row.Whole(kOwn)];
    const std::string_view name = KernelName(symbol.Text(symbol.Text(0).empty() ? 1 : 0));
    if (name.empty()) capture_.remarks.Count(kNameMissing);
    Shape shape = ShapeOf({.work_items = {size(1), size(2), size(3)},
                           .workgroup = {size(4), size(5), size(6)},
                           .lds_bytes = row.Whole(kOwn + 7),
                           .scratch_bytes = row.Whole(kOwn + 8),
                           .registers = Narrow(symbol.Whole(2))});
    shape.graph = size(9);
    Record& kernel = event.record;
    kernel.kind = Kind::kOp;
    kernel.op = event::OpKind::kKernel;
    kernel.device = DeviceOf(event.agent);
    kernel.subject = Number(capture_.dictionary.Name(name));
    kernel.extra = capture_.dictionary.ShapeNumber(shape);
    capture_.Add(kernel);
  };
  ScanEvents("kernel_dispatch", add, "kernel_id", "grid_size_x", "grid_size_y", "grid_size_z",
             "workgroup_size_x", "workgroup_size_y", "workgroup_size_z", "group_segment_size",
             "private_segment_size", "graph_exec_id");
}

void Rocpd::ReadMemory() {
  const auto add_copy = [this](Event copy, const Row& row) {
    copy.record.amount = Unsigned(row.Whole(kOwn));
    copy.record.extra = capture_.dictionary.ShapeNumber({.graph = Narrow(row.Whole(kOwn + 4))});
    const auto key = [&](int column) {
      const std::optional<int64_t> agent = row.Whole(kOwn + column);
      return agent ? std::optional(Key(agent)) : std::nullopt;
    };
    AddCopy(capture_, copy.record, strings_.Text(row.Whole(kOwn + 1)), key(2), key(3));
  };
  ScanEvents("memory_copy", add_copy, "size", "name_id", "src_agent_id", "dst_agent_id",
             "graph_exec_id");

  const auto add_scratch = [this](Event scratch, const Row& row) {
    if (row.Text(kOwn + 1) != "SCRATCH") {
      capture_.remarks.Count(kOtherRecords);
      return;
    }
    scratch.record.stream = event::StreamId{Narrow(scratch.queue)};
    scratch.record.amount = Unsigned(row.Whole(kOwn));
    scratch.record.device = DeviceOf(scratch.agent);
    AddScratch(capture_, scratch.record, row.Text(kOwn + 2),
               ParseWhole(MemberOf(row.Text(kOwn + 3), "flags")));
  };
  ScanEvents("memory_allocate", add_scratch, "size", "level", "type", "extdata");
}

Rocpd::Event Rocpd::EventOf(const Row& row, bool has_time_ids) {
  const auto time = [&](int column) {
    return has_time_ids ? times_[row.Whole(column)].Time(0) : row.Time(column);
  };
  const Row track = tracks_[row.Whole(kTrack)];
  const auto place = [&](int index) {
    const std::optional<int64_t> own = row.Whole(kPlace + index);
    return own ? own : track.Whole(index);
  };
  const ProcessId process = capture_.FindProcess(Key(place(0)));
  const int64_t tid = threads_[place(1)].Whole(0).value_or(place(1).value_or(0));
  return {.record = {.start = time(kStart),
                     .end = time(kEnd),
                     .link = ScopedLink(process, events_[row.Whole(kEvent)].Whole(0)),
                     .thread = capture_.FindThread(process, tid),
                     .stream = event::StreamId{Narrow(place(4))}},
          .agent = place(2),
          .queue = place(3)};
}

}  // namespace

bool ReadRocpd(Database& database, Capture& capture) {
  int64_t index = 0;
  for (const std::string& table : database.TablesStartingWith(kProcesses)) {
    capture.format = "rocpd";
    capture.api = event::Api::kHsa;
    Rocpd(database, capture, table.substr(kProcesses.size()), index++).Read();
  }
  return index > 0;
}

}  // namespace gpurec::imports
