#include <unordered_map>
#include <utility>

#include "read/files/capture/formats.h"
#include "read/files/parse/json.h"
#include "read/files/rocprof/rocprof.h"

namespace gpurec::imports {
namespace {

// More than any version has, and so a bound on what a file can make us keep.
constexpr size_t kMaxDomains = 256;
constexpr size_t kMaxOperations = 4096;

// Of kernel symbols and markers' messages, which are kept until their records have been read.
constexpr size_t kMaxTextBytes = 256 * kMiB;
constexpr size_t kBytesPerText = 64;

bool IsRecordKey(std::string_view key) { return key == "size"; }

// Reads the results of one process. Its records name things by number, and wait for the tables of
// names, which may come later.
class Results {
 public:
  Results(Json& json, Capture& capture, int64_t index)
      : json_(json), capture_(capture), process_(capture.FindProcess(~index)) {}

  void Read();
  void Finish();

 private:
  struct Domain {
    std::string name;
    std::vector<std::string> operations;
  };

  struct Symbol {
    std::string name;
    uint32_t registers = 0;
  };

  struct Fields {
    Record record;
    Keyed::Key agents;
    int64_t tid = 0;
    std::optional<int64_t> stream;
    std::optional<int64_t> queue;
  };

  void ReadMetadata();
  void ReadAgent();
  void ReadStrings();
  void ReadDomain();
  void ReadSymbol();
  void ReadRecords(std::string_view table);
  void ReadRecord(Kind kind, event::OpKind op);
  void ReadField(std::string_view key, Fields& fields);
  void ReadDispatch(Record& record, std::optional<int64_t>& queue);
  void Resolve(const Keyed::Key& key, Record record);

  // The value of one member of the next object.
  std::optional<int64_t> WholeAt(std::string_view member);
  Stamp Time();
  std::string KeepText();

  Json& json_;
  Capture& capture_;
  ProcessId process_;
  std::vector<Domain> domains_;
  std::unordered_map<int64_t, Symbol> symbols_;
  std::unordered_map<uint64_t, std::string> messages_;  // By link.
  size_t text_bytes_ = 0;

  // A copy's key holds its two agents, and scratch's its flags and its agent. A kernel's `subject`
  // is its symbol; any other's is its operation, and `extra` its domain.
  Sorter waiting_;
};

void Results::Read() {
  json_.Members([this](std::string_view key) {
    if (key == "metadata") {
      ReadMetadata();
    } else if (key == "agents") {
      json_.Elements([this] { ReadAgent(); });
    } else if (key == "strings") {
      ReadStrings();
    } else if (key == "kernel_symbols") {
      json_.Elements([this] { ReadSymbol(); });
    } else if (key == "buffer_records" || key == "callback_records") {
      json_.Members([this](std::string_view table) { ReadRecords(table); });
    } else {
      json_.Skip();
    }
  });
}

void Results::Finish() {
  waiting_.Drain([this](const Keyed& keyed) { Resolve(keyed.key, keyed.record); });
}

void Results::ReadMetadata() {
  json_.Members([this](std::string_view key) {
    if (key == "pid") {
      capture_[process_].pid = Narrow(json_.Whole());
    } else if (key == "node") {
      json_.Members([this](std::string_view inner) {
        if (inner == "hostname") {
          capture_.host = json_.Text();
        } else {
          json_.Skip();
        }
      });
    } else if (key == "command") {
      capture_.command.clear();
      json_.Elements([this] { capture_.AddToCommand(json_.Text()); });
      capture_[process_].command = capture_.dictionary.Name(capture_.command);
    } else {
      json_.Skip();
    }
  });
}

void Results::ReadAgent() {
  std::optional<int64_t> handle;
  event::Device device;
  json_.Members([&](std::string_view key) {
    if (key == "id") {
      handle = WholeAt("handle");
    } else if (key == "logical_node_type_id") {
      device.ordinal = Narrow(json_.Whole());
    } else if (key == "cu_count") {
      device.multiprocessors = Narrow(json_.Whole());
    } else if (key == "product_name" || (key == "name" && device.name == event::NameId::kNone)) {
      if (const std::string_view name = json_.Text(); !name.empty())
        device.name = capture_.dictionary.Name(name);
    } else if (key == "mem_banks") {
      json_.Elements([&] { Accumulate(device.memory_bytes, Unsigned(WholeAt("size_in_bytes"))); });
    } else {
      json_.Skip();
    }
  });
  if (handle) capture_.DescribeDevice(*handle, device);
}

void Results::ReadStrings() {
  const auto read_message = [this] {
    uint64_t link = 0;
    std::string message;
    json_.Members([&](std::string_view key) {
      if (key == "key") {
        link = ScopedLink(process_, json_.Whole());
      } else {
        message = KeepText();
      }
    });
    messages_[link] = message;
  };
  json_.Members([&](std::string_view key) {
    if (key == "buffer_records") {
      json_.Elements([this] { ReadDomain(); });
    } else if (key == "marker_api") {
      json_.Elements(read_message);
    } else {
      json_.Skip();
    }
  });
}

void Results::ReadDomain() {
  Domain domain;
  json_.Members([&](std::string_view key) {
    if (key == "kind") {
      domain.name = KeepText();
      return;
    }
    json_.Elements([&] {
      std::string operation = KeepText();
      if (domain.operations.size() < kMaxOperations)
        domain.operations.push_back(std::move(operation));
    });
  });
  if (domains_.size() < kMaxDomains) domains_.push_back(std::move(domain));
}

void Results::ReadSymbol() {
  uint32_t id = 0;
  Symbol symbol;
  json_.Members([&](std::string_view key) {
    if (key == "kernel_id") {
      id = Narrow(json_.Whole());
    } else if (key == "kernel_name") {
      symbol.name = KernelName(KeepText());
    } else if (key == "arch_vgpr_count") {
      symbol.registers = Narrow(json_.Whole());
    } else {
      json_.Skip();
    }
  });
  if (!symbol.name.empty()) symbols_[id] = std::move(symbol);
}

void Results::ReadRecords(std::string_view table) {
  const auto read_all = [this](Kind kind, event::OpKind op = {}) {
    if (!json_.Records(IsRecordKey, [&] { ReadRecord(kind, op); })) throw Json::Broken();
  };
  if (table == "kernel_dispatch" || table == "memory_copy") {
    read_all(Kind::kOp, table == "memory_copy" ? event::OpKind::kCopy : event::OpKind::kKernel);
  } else if (table == "scratch_memory") {
    read_all(Kind::kScratch);
  } else if (table.ends_with("_api")) {
    read_all(Kind::kCall);
  } else {
    json_.Elements([this] {
      json_.Skip();
      capture_.remarks.Count(kOtherRecords);
    });
  }
}

void Results::ReadRecord(Kind kind, event::OpKind op) {
  Fields fields{.record = {.kind = kind, .op = op}};
  json_.Members([&](std::string_view key) { ReadField(key, fields); });
  fields.record.thread = capture_.FindThread(process_, fields.tid);
  fields.record.stream = event::StreamId{Narrow(fields.stream ? fields.stream : fields.queue)};
  waiting_.Add({fields.agents, fields.record});
}

void Results::ReadField(std::string_view key, Fields& fields) {
  Record& record = fields.record;
  const bool is_kernel = record.op == event::OpKind::kKernel;
  if (key == "start_timestamp") {
    record.start = Time();
  } else if (key == "end_timestamp") {
    record.end = Time();
  } else if (key == "thread_id") {
    fields.tid = json_.Whole().value_or(0);
  } else if (key == "correlation_id") {
    record.link = ScopedLink(process_, WholeAt("internal"));
  } else if (key == "stream_id") {
    fields.stream = WholeAt("handle");
  } else if (key == "queue_id") {
    fields.queue = WholeAt("handle");
  } else if (key == "dispatch_info" && is_kernel) {
    ReadDispatch(record, fields.queue);
  } else if (key == "kind" && !is_kernel) {
    record.extra = Narrow(json_.Whole());
  } else if (key == "operation" && !is_kernel) {
    record.subject = Narrow(json_.Whole());
  } else if (key == "src_agent_id") {
    fields.agents.major = WholeAt("handle").value_or(0);
  } else if (key == "flags" && record.kind == Kind::kScratch) {
    fields.agents.major = json_.Whole().value_or(0);
  } else if (key == "dst_agent_id" || key == "agent_id") {
    fields.agents.minor = WholeAt("handle").value_or(0);
  } else if (key == "bytes" || key == "allocation_size") {
    record.amount = Unsigned(json_.Whole());
  } else {
    json_.Skip();
  }
}

Stamp Results::Time() {
  const Decimal time = ParseDecimal(json_.Text()).value_or(Decimal{.value = kNever});
  if (time.last_digit > 0) capture_.remarks.Count(kCoarse);
  return time.value;
}

void Results::ReadDispatch(Record& record, std::optional<int64_t>& queue) {
  Dispatch dispatch;
  json_.Members([&](std::string_view key) {
    if (key == "agent_id") {
      record.device = capture_.FindDevice(WholeAt("handle").value_or(0));
    } else if (key == "queue_id") {
      queue = WholeAt("handle");
    } else if (key == "kernel_id") {
      record.subject = Narrow(json_.Whole());
    } else if (key == "group_segment_size") {
      dispatch.lds_bytes = json_.Whole();
    } else if (key == "private_segment_size") {
      dispatch.scratch_bytes = json_.Whole();
    } else if (key == "grid_size" || key == "workgroup_size") {
      auto& extent = key == "grid_size" ? dispatch.work_items : dispatch.workgroup;
      json_.Members([&](std::string_view axis) {
        const size_t index = axis.size() == 1 ? std::string_view("xyz").find(axis) : extent.size();
        const uint32_t size = Narrow(json_.Whole());
        if (index < extent.size()) extent[index] = size;
      });
    } else {
      json_.Skip();
    }
  });
  record.extra = capture_.dictionary.ShapeNumber(ShapeOf(dispatch));
}

void Results::Resolve(const Keyed::Key& key, Record record) {
  if (record.op == event::OpKind::kKernel) {
    const auto symbol = symbols_.find(std::exchange(record.subject, 0));
    if (symbol == symbols_.end()) {
      capture_.remarks.Count(kNameMissing);
    } else {
      Shape shape = capture_.dictionary.shape(record.extra);
      shape.registers = symbol->second.registers;
      record.extra = capture_.dictionary.ShapeNumber(shape);
      record.subject = Number(capture_.dictionary.Name(symbol->second.name));
    }
    capture_.Add(record);
    return;
  }
  static const Domain unknown;
  const Domain& domain = record.extra < domains_.size() ? domains_[record.extra] : unknown;
  std::string_view name;
  if (record.subject < domain.operations.size()) name = domain.operations[record.subject];
  if (name.empty()) capture_.remarks.Count(kNameMissing);
  record.subject = record.extra = 0;
  if (record.kind == Kind::kOp) {
    AddCopy(capture_, record, name, key.major, key.minor);
  } else if (record.kind == Kind::kScratch) {
    record.device = capture_.FindDevice(key.minor);
    AddScratch(capture_, record, name, key.major);
  } else {
    const auto message =
        domain.name.starts_with("MARKER") ? messages_.find(record.link) : messages_.end();
    AddRegion(capture_, record, domain.name, message != messages_.end() ? message->second : name);
  }
}

std::optional<int64_t> Results::WholeAt(std::string_view member) {
  if (json_.Peek() != '{') return json_.Whole();
  std::optional<int64_t> value;
  json_.Members([&](std::string_view key) {
    if (key == member) {
      value = json_.Whole();
    } else {
      json_.Skip();
    }
  });
  return value;
}

std::string Results::KeepText() {
  std::string text(json_.Text());
  text_bytes_ += text.size() + kBytesPerText;
  if (text_bytes_ > kMaxTextBytes) {
    throw Error(
        "its symbols and messages take more than 256 MiB; use rocprofv3's rocpd or csv output");
  }
  return text;
}

}  // namespace

void ReadRocprofResults(Json& json, Capture& capture) {
  capture.format = "rocprofv3-json";
  capture.api = event::Api::kHsa;
  int64_t index = 0;
  const auto read_process = [&] {
    Results results(json, capture, index++);
    try {
      results.Read();
    } catch (const Json::Broken&) {
      results.Finish();
      throw;
    }
    results.Finish();
  };
  if (json.Peek() == '{') {
    read_process();
  } else {
    json.Elements(read_process);
  }
}

}  // namespace gpurec::imports
