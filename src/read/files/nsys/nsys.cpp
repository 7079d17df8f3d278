#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/number.h"
#include "base/text.h"
#include "read/files/capture/copies.h"
#include "read/files/capture/formats.h"
#include "read/files/capture/pytorch.h"
#include "read/files/capture/string_table.h"
#include "read/files/nsys/nccl_ranges.h"
#include "read/files/parse/decimal.h"

namespace gpurec::imports {
namespace {

using event::OpKind;
using Row = Database::Row;

constexpr std::string_view kKernels = "CUPTI_ACTIVITY_KIND_KERNEL";
constexpr std::string_view kCalls = "CUPTI_ACTIVITY_KIND_RUNTIME";

// A global id is a machine, a pid and a tid, the last two of 24 bits each.
constexpr int kIdBits = 24;
constexpr int64_t kIdMask = (int64_t{1} << kIdBits) - 1;

constexpr Flaw kWholeGraph{Harm::kLeftOut,
                           "graphs were timed as a whole, so their kernels are missing; profile "
                           "with --cuda-graph-trace=node"};

std::string_view Pick(std::optional<int64_t> number,
                      std::initializer_list<std::string_view> words) {
  return number && *number >= 0 && *number < std::ssize(words) ? words.begin()[*number] : "Unknown";
}

// In PyTorch's spelling, so that the two can be compared.
std::string_view MemoryWord(std::optional<int64_t> kind) {
  return Pick(kind, {"Pageable", "Pinned", "Device", "Array", "Managed", "Device Static",
                     "Managed Static"});
}

std::string_view DirectionWord(std::optional<int64_t> kind) {
  return Pick(kind, {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD",
                     "HtoH", "PtoP", "Unified HtoD", "Unified DtoH", "Unified DtoD"});
}

// "cudaMalloc_v3020" is cudaMalloc as of CUDA 3.2.
std::string_view WithoutVersion(std::string_view name) {
  const size_t at = name.rfind("_v");
  const bool versioned =
      at != std::string_view::npos && ParseNumber<int>(name.substr(at + 2)) >= 1000;
  return versioned ? name.substr(0, at) : name;
}

// The first of `names` in an environment, which is stored as A=1;B=2.
std::optional<uint32_t> Variable(const std::string& environment,
                                 std::initializer_list<std::string_view> names) {
  const std::vector<std::string> settings = Split(environment, ';');
  for (const std::string_view name : names) {
    for (const std::string_view setting : settings) {
      if (setting.starts_with(name) && setting.substr(name.size()).starts_with('=')) {
        return ParseNumber<uint32_t>(setting.substr(name.size() + 1));
      }
    }
  }
  return std::nullopt;
}

class Nsys {
 public:
  Nsys(Database& database, Capture& capture)
      : database_(database), capture_(capture), strings_(database, "StringIds", "value", capture) {}

  void Read() {
    ReadDevices();
    ReadCalls();
    ReadKernels();
    ReadTransfers();
    ReadMemory();
    ReadRanges();
    ReadLabels();
    ReadSession();
  }

 private:
  void ReadDevices();
  void ReadCalls();
  void ReadKernels();
  void ReadTransfers();
  void ReadMemory();
  void ReadRanges();
  void ReadLabels();
  void ReadSession();

  ThreadId Thread(std::optional<int64_t> global_id);
  uint16_t Device(ThreadId thread, std::optional<int64_t> cuda_ordinal);
  uint64_t Link(ThreadId thread, std::optional<int64_t> correlation);
  Record Op(const Row& row, OpKind kind);

  Database& database_;
  Capture& capture_;
  StringTable strings_;
  std::map<int64_t, ThreadId> threads_;                      // By global id.
  std::map<std::pair<int64_t, int64_t>, uint16_t> devices_;  // By pid, or -1 for any, and ordinal.
  std::set<ProcessId> gpu_users_;
};

// Work names its device by the process's own ordinal, which CUDA_VISIBLE_DEVICES changes.
void Nsys::ReadDevices() {
  const auto key = [](const Row& row) { return ~row.Whole(0).value_or(0); };  // Never an ordinal.
  database_.Scan("TARGET_INFO_GPU",
                 {"id", "cuDevice", "name", "uuid", "totalMemory", "smCount", "computeMajor",
                  "computeMinor", "clockRate", "memoryBandwidth"},
                 [&](const Row& row) {
                   const uint16_t number = capture_.FindDevice(key(row));
                   event::Device& device = capture_.device(number);
                   device.ordinal = Narrow(row.Whole(1) ? row.Whole(1) : row.Whole(0));
                   device.name = capture_.dictionary.Name(row.Text(2));
                   device.uuid = capture_.dictionary.Name(row.Text(3));
                   device.memory_bytes = Unsigned(row.Whole(4));
                   device.multiprocessors = Narrow(row.Whole(5));
                   device.capability = (10 * Narrow(row.Whole(6))) + Narrow(row.Whole(7));
                   device.clock_khz = Narrow(row.Whole(8).value_or(0) / 1000);
                   device.memory_bytes_per_s = Unsigned(row.Whole(9));
                   if (row.Whole(1) || !devices_.contains({-1, device.ordinal}))
                     devices_[{-1, device.ordinal}] = number;
                 });
  if (devices_.empty()) return;
  database_.Scan("TARGET_INFO_CUDA_DEVICE", {"gpuId", "cudaId", "pid"}, [&](const Row& row) {
    if (!row.Whole(0) || devices_.size() > Capture::kMaxThreads) return;
    devices_[{row.Whole(2).value_or(-1), row.Whole(1).value_or(0)}] = capture_.FindDevice(key(row));
  });
}

void Nsys::ReadCalls() {
  std::unordered_map<event::NameId, event::NameId> plain_names;
  database_.ScanEvents(
      kCalls, {"start", "end", "globalTid", "correlationId", "nameId", "returnValue"},
      [&](const Row& row) {
        const auto [name, is_new] = plain_names.try_emplace(strings_.Name(row.Whole(4)));
        if (is_new)
          name->second = capture_.dictionary.Name(WithoutVersion(capture_.dictionary[name->first]));
        Record call{.start = row.Time(0),
                    .end = row.Time(1),
                    .thread = Thread(row.Whole(2)),
                    .subject = Number(name->second),
                    .extra = Narrow(row.Whole(5)),
                    .kind = Kind::kCall};
        call.link = Link(call.thread, row.Whole(3));
        if (row.Whole(5))
          call.outcome = call.extra == 0 ? event::Outcome::kOk : event::Outcome::kFailed;
        capture_.Add(call);
      });
  database_.Scan("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                 {"start", "globalPid", "correlationId", "streamId"}, [&](const Row& row) {
                   if (row.Whole(3) == UINT32_MAX) return;  // The whole context.
                   capture_.Add({.start = row.Time(0),
                                 .link = Link(Thread(row.Whole(1)), row.Whole(2)),
                                 .stream = event::StreamId{Narrow(row.Whole(3))},
                                 .kind = Kind::kSync});
                 });
}

void Nsys::ReadKernels() {
  database_.ScanEvents(kKernels,
                       {"start",
                        "end",
                        "globalPid",
                        "correlationId",
                        "deviceId",
                        "streamId",
                        "graphId",
                        "graphNodeId",
                        "demangledName",
                        "shortName",
                        "gridX",
                        "gridY",
                        "gridZ",
                        "blockX",
                        "blockY",
                        "blockZ",
                        "registersPerThread",
                        "staticSharedMemory",
                        "dynamicSharedMemory",
                        "localMemoryPerThread",
                        "localMemoryTotal"},
                       [&](const Row& row) {
                         const auto size = [&](int column) { return Narrow(row.Whole(column)); };
                         Record kernel = Op(row, OpKind::kKernel);
                         Shape shape = capture_.dictionary.shape(kernel.extra);
                         shape.grid = {size(10), size(11), size(12)};
                         shape.block = {size(13), size(14), size(15)};
                         shape.registers = size(16);
                         if (row.Whole(17))
                           shape.shared_bytes = event::ToMaybe(uint64_t{size(17)} + size(18));
                         shape.local_bytes = event::ToMaybe(row.Whole(19));
                         kernel.extra = capture_.dictionary.ShapeNumber(shape);
                         kernel.amount = Unsigned(row.Whole(20));
                         kernel.subject =
                             Number(strings_.Name(row.Whole(8) ? row.Whole(8) : row.Whole(9)));
                         capture_.Add(kernel);
                       });
  if (!database_.Has(kKernels)) {
    capture_.remarks.Say(Harm::kLeftOut,
                         "it has no table of kernels; if some ran, profile with --trace=cuda");
  }
}

void Nsys::ReadTransfers() {
  database_.ScanEvents("CUPTI_ACTIVITY_KIND_MEMCPY",
                       {"start", "end", "globalPid", "correlationId", "deviceId", "streamId",
                        "graphId", "graphNodeId", "bytes", "copyKind", "srcKind", "dstKind"},
                       [&](const Row& row) {
                         const std::string name =
                             fmt::format("Memcpy {} ({} -> {})", DirectionWord(row.Whole(9)),
                                         MemoryWord(row.Whole(10)), MemoryWord(row.Whole(11)));
                         Record copy = Op(row, OpKind::kCopy);
                         copy.subject = Number(capture_.dictionary.Name(name));
                         copy.amount = Unsigned(row.Whole(8));
                         DescribeCopy(capture_.dictionary, copy);
                         capture_.Add(copy);
                       });
  database_.ScanEvents(
      "CUPTI_ACTIVITY_KIND_MEMSET",
      {"start", "end", "globalPid", "correlationId", "deviceId", "streamId", "graphId",
       "graphNodeId", "bytes", "memKind"},
      [&](const Row& row) {
        Record fill = Op(row, OpKind::kFill);
        fill.subject =
            Number(capture_.dictionary.Name(fmt::format("Memset ({})", MemoryWord(row.Whole(9)))));
        fill.amount = Unsigned(row.Whole(8));
        capture_.Add(fill);
      });
  database_.ScanEvents(
      "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
      {"start", "end", "globalPid", "correlationId", "deviceId", "streamId", "graphId",
       "graphNodeId"},
      [&](const Row& row) {
        Record graph = Op(row, OpKind::kGraph);
        const uint32_t id = capture_.dictionary.shape(graph.extra).graph;
        graph.subject =
            Number(capture_.dictionary.Name(id != 0 ? fmt::format("graph {}", id) : "graph"));
        capture_.Add(graph);
      });
}

void Nsys::ReadMemory() {
  database_.ScanEvents(
      "CUDA_GPU_MEMORY_USAGE_EVENTS",
      {"start", "globalPid", "deviceId", "address", "bytes", "memKind", "memoryOperationType"},
      [&](const Row& row) {
        const ThreadId thread = Thread(row.Whole(1));
        const std::string_view memory = MemoryWord(row.Whole(5));
        const uint16_t device =
            memory == "Pinned" || memory == "Pageable" ? 0 : Device(thread, row.Whole(2));
        capture_.Add({.start = row.Time(0),
                      .link = static_cast<uint64_t>(row.Whole(3).value_or(0)),
                      .amount = Unsigned(row.Whole(4)),
                      .thread = thread,
                      .subject = capture_.FindPool(thread, device, memory, event::Level::kBacking),
                      .kind = row.Whole(6) == 1 ? Kind::kFree : Kind::kAlloc});
      });
}

void Nsys::ReadRanges() {
  constexpr int64_t kMark = 34;
  constexpr int64_t kPushPop = 59;
  constexpr int64_t kStartEnd = 60;
  constexpr int64_t kDomain = 75;
  std::map<std::pair<ProcessId, int64_t>, event::NameId> domains;
  NcclRanges nccl(database_, capture_);
  if (database_.Has("NVTX_PAYLOAD_SCHEMA_ENTRIES")) {
    database_.Scan("NVTX_EVENTS", {"binaryData", "globalTid"}, [&](const Row& row) {
      if (!row.Blob(0).empty()) nccl.Survey(capture_[Thread(row.Whole(1))].process, row.Blob(0));
    });
  }
  database_.ScanEvents(
      "NVTX_EVENTS",
      {"start", "end", "globalTid", "eventType", "text", "textId", "domainId", "binaryData"},
      [&](const Row& row) {
        const int64_t type = row.Whole(3).value_or(kPushPop);
        if (type != kMark && type != kPushPop && type != kStartEnd && type != kDomain) return;
        Record zone{.start = row.Time(0), .end = row.Time(1), .thread = Thread(row.Whole(2))};
        const std::string_view name =
            row.Text(4).empty() ? strings_.Text(row.Whole(5)) : row.Text(4);
        const std::pair domain(capture_[zone.thread].process, row.Whole(6).value_or(0));
        if (type == kDomain) {
          if (domains.size() < event::Name::kMaxCount)
            domains[domain] = capture_.dictionary.Name(name);
          return;
        }
        if (type != kPushPop) zone.kind = type == kMark ? Kind::kMark : Kind::kRange;
        if (type == kPushPop) nccl.Take(zone, name, row.Blob(7));
        const auto found = domains.find(domain);
        NameZone(capture_, zone, name, event::SiteKind::kZone,
                 found != domains.end() ? capture_.dictionary[found->second] : "");
        capture_.Add(zone);
      });
}

// These tables list every process on the machine.
void Nsys::ReadLabels() {
  const auto process = [&](const Row& row) -> Capture::Process* {
    const int64_t first = row.Whole(0).value_or(0) & ~kIdMask;
    const auto found = threads_.lower_bound(first);
    const bool known = found != threads_.end() && (found->first & ~kIdMask) == first;
    return known ? &capture_[capture_[found->second].process] : nullptr;
  };
  database_.Scan("PROCESSES", {"globalPid", "name"}, [&](const Row& row) {
    if (Capture::Process* known = process(row))
      known->command = capture_.dictionary.Name(row.Text(1));
  });
  database_.Scan("MPI_RANKS", {"globalTid", "rank"}, [&](const Row& row) {
    if (Capture::Process* known = process(row))
      known->rank = event::ValueOf(event::ToMaybe(row.Whole(1)));
  });
  database_.Scan("ThreadNames", {"globalTid", "nameId"}, [&](const Row& row) {
    const auto found = threads_.find(row.Whole(0).value_or(0));
    if (found != threads_.end()) capture_[found->second].name = strings_.Name(row.Whole(1));
  });
}

void Nsys::ReadSession() {
  database_.Scan("TARGET_INFO_SESSION_START_TIME", {"utcEpochNs"},
                 [&](const Row& row) { capture_.unix_ns_at_zero = row.Whole(0); });
  database_.Scan("TARGET_INFO_SYSTEM_ENV", {"name", "value"}, [&](const Row& row) {
    if (row.Text(0) == "Hostname") capture_.host = row.Text(1);
    // With several, nsys was started outside the launcher that gave them their ranks.
    if (row.Text(0) != "DeviceEnvironment" || gpu_users_.size() != 1) return;
    const std::string environment(row.Text(1));
    capture_.rank =
        Variable(environment, {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"});
    capture_.world_size =
        Variable(environment, {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"})
            .value_or(0);
  });
  database_.Scan("META_DATA_CAPTURE", {"name", "value"}, [&](const Row& row) {
    if (row.Text(0) == "PROCESS_0:COMMAND" || row.Text(0).starts_with("PROCESS_0:ARGUMENT_")) {
      capture_.AddToCommand(row.Text(1));
    }
  });
}

ThreadId Nsys::Thread(std::optional<int64_t> global_id) {
  const int64_t id = global_id.value_or(0);
  ThreadId& thread = threads_[id];
  if (thread == ThreadId::kUnknown) {
    const ProcessId process = capture_.FindProcess(id >> kIdBits);
    capture_[process].pid = Narrow((id >> kIdBits) & kIdMask);
    thread = capture_.FindThread(process, id & kIdMask);
  }
  return thread;
}

uint16_t Nsys::Device(ThreadId thread, std::optional<int64_t> cuda_ordinal) {
  const int64_t ordinal = Narrow(cuda_ordinal);
  for (const int64_t pid : {int64_t{capture_[capture_[thread].process].pid}, int64_t{-1}}) {
    if (const auto found = devices_.find({pid, ordinal}); found != devices_.end())
      return found->second;
  }
  return capture_.FindDevice(ordinal);
}

uint64_t Nsys::Link(ThreadId thread, std::optional<int64_t> correlation) {
  return ScopedLink(capture_[thread].process, correlation);
}

// From the first eight columns, which all tables of GPU work share.
Record Nsys::Op(const Row& row, OpKind kind) {
  const ThreadId thread = Thread(row.Whole(2));
  gpu_users_.insert(capture_[thread].process);
  const uint64_t node = Unsigned(row.Whole(7));  // Its graph is in the upper half.
  const Shape shape{
      .graph = row.Whole(6) ? Narrow(row.Whole(6)) : static_cast<uint32_t>(node >> 32),
      .node = static_cast<uint32_t>(node)};
  return {.start = row.Time(0),
          .end = row.Time(1),
          .link = Link(thread, row.Whole(3)),
          .thread = thread,
          .extra = capture_.dictionary.ShapeNumber(shape),
          .stream = event::StreamId{Narrow(row.Whole(5))},
          .device = Device(thread, row.Whole(4)),
          .kind = Kind::kOp,
          .op = kind};
}

}  // namespace

bool ReadNsys(Database& database, Capture& capture) {
  const bool of_nvprof = database.Has("StringTable");
  if (of_nvprof ||
      !(database.Has(kKernels) || database.Has(kCalls) || database.Has("NVTX_EVENTS") ||
        database.Has("TARGET_INFO_SESSION_START_TIME"))) {
    return false;
  }
  capture.format = "nsys";
  capture.api = event::Api::kCuda;
  capture.calls_imply_kernels = true;
  capture.whole_graph_flaw = &kWholeGraph;
  Nsys(database, capture).Read();
  return true;
}

}  // namespace gpurec::imports
