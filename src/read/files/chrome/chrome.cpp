#include "read/files/chrome/chrome.h"

#include <algorithm>
#include <bit>

#include "read/files/capture/copies.h"
#include "read/files/capture/forward_stacks.h"
#include "read/files/capture/pytorch.h"
#include "read/files/parse/refusal.h"
#include "read/model/rows.h"

namespace gpurec::imports {
namespace {

using event::OpKind;
using event::SiteKind;

enum class Category : uint8_t {
  kOther,
  kOperator,
  kAnnotation,
  kPython,
  kCall,
  kKernel,
  kCopy,
  kFill,
  kGraph,
  kSync,
  kGpuZone,
  kProfiler,  // Kineto's account of itself.
};

// The capitalised names are those of 2021 and 2022.
Category CategoryOf(std::string_view name) {
  using enum Category;
  static constexpr auto kNames =
      std::to_array<std::pair<std::string_view, Category>>({{"cpu_op", kOperator},
                                                            {"cuda_runtime", kCall},
                                                            {"kernel", kKernel},
                                                            {"python_function", kPython},
                                                            {"user_annotation", kAnnotation},
                                                            {"cuda_driver", kCall},
                                                            {"gpu_memcpy", kCopy},
                                                            {"gpu_memset", kFill},
                                                            {"gpu_graph", kGraph},
                                                            {"cuda_sync", kSync},
                                                            {"gpu_user_annotation", kGpuZone},
                                                            {"xpu_runtime", kCall},
                                                            {"xpu_driver", kCall},
                                                            {"privateuse1_runtime", kCall},
                                                            {"privateuse1_driver", kCall},
                                                            {"Operator", kOperator},
                                                            {"Runtime", kCall},
                                                            {"Kernel", kKernel},
                                                            {"Memcpy", kCopy},
                                                            {"Memset", kFill},
                                                            {"Trace", kProfiler},
                                                            {"overhead", kProfiler}});
  for (const auto& [known, category] : kNames) {
    if (name == known) return category;
  }
  return kOther;
}

bool IsWork(Category category) {
  return category >= Category::kKernel && category <= Category::kGraph;
}

event::Api ApiOfCall(std::string_view name) {
  if (name.starts_with("cu")) return event::Api::kCuda;
  if (name.starts_with("hip") || name.starts_with("hsa_")) return event::Api::kHsa;
  return name.starts_with("clEnqueue") ? event::Api::kOpenCl : event::Api::kUnknown;
}

// For a file with no calls.
event::Api ApiOfGpu(std::string_view name) {
  if (name.starts_with("NVIDIA ") || name.starts_with("Tesla ")) return event::Api::kCuda;
  return name.starts_with("AMD ") ? event::Api::kHsa : event::Api::kUnknown;
}

// An array that does not start like a trace is given up on after this many elements.
constexpr int kMaxStrangers = 16;

constexpr size_t kMaxPidText = 256;

constexpr Flaw kNoPhase{Harm::kDamaged, "events with no \"ph\" were skipped"};
constexpr Flaw kOtherPhase{
    Harm::kLeftOut,
    "samples, object snapshots and other kinds of event that have no table were skipped"};
constexpr Flaw kNoAddress{
    Harm::kLeftOut, "memory events were skipped, as this version of PyTorch gives no addresses"};
constexpr Flaw kManySeries{
    Harm::kLeftOut,
    "values of counters were skipped, past 1,024 in one event or with a key of more than 1 KiB"};
constexpr Flaw kWasLossy{Harm::kLeftOut, "the trace that it was exported from had losses or gaps"};

}  // namespace

void ChromeReader::ReadMember(std::string_view key) {
  if (key == "traceEvents" && json_.Peek() == '[') {
    if (capture_.format.empty()) capture_.format = "chrome";
    if (!ReadEvents()) throw Json::Broken();
  } else if (key == "deviceProperties" || key == "computeProperties") {
    kineto_ = true;
    json_.Elements([this] { ReadDevice(); });
  } else if (key == "distributedInfo") {
    json_.Members([this](std::string_view inner) {
      if (inner == "rank") {
        capture_.rank = event::ValueOf(event::ToMaybe(json_.Whole()));
      } else if (inner == "world_size") {
        capture_.world_size = Narrow(json_.Whole());
      } else {
        json_.Skip();
      }
    });
  } else if (key == "baseTimeNanoseconds") {
    capture_.unix_ns_at_zero = json_.Whole();
  } else if (key == "recorded_by") {
    if (json_.Text() == "gpurec") capture_.format = model::Run::kOwnExport;
  } else if (key == "host_name") {
    capture_.host = json_.Text();
  } else {
    kineto_ |= key == "schemaVersion";
    if (key == "rocprofiler-sdk_version") rocm_devices_.ExpectCopiesOnCpus();
    json_.Skip();
  }
  if (kineto_ && capture_.format == "chrome") capture_.format = "kineto";
}

bool ChromeReader::ReadEvents() {
  int strangers = 0;
  return json_.Records(IsEventKey, [&] {
    if (capture_.format.empty() && ++strangers > kMaxStrangers) throw NotATrace();
    event_.Read(json_);
    if (capture_.format.empty() && event_.is.phase >= 'A') capture_.format = "chrome";
    TakeEvent();
  });
}

void ChromeReader::Finish() {
  // Our own export lists lost work, and has one number for a device and its grids in blocks.
  if (kineto_ && capture_.api == event::Api::kHsa && !capture_.lists_lost_work) {
    capture_.work_is_as_called = true;
    rocm_devices_.Match();
  }
  tracks_.Finish();
}

void ChromeReader::ReadDevice() {
  std::optional<int64_t> id;
  std::optional<int64_t> ordinal;
  event::Device device;
  json_.Members([&](std::string_view key) {
    if (key == "id") {
      id = json_.Whole();
    } else if (key == "ordinal") {
      ordinal = json_.Whole();
    } else if (key == "name") {
      device.name = capture_.dictionary.Name(json_.Text());
    } else if (key == "uuid") {
      device.uuid = capture_.dictionary.Name(json_.Text());
    } else if (key == "totalGlobalMem") {
      device.memory_bytes = Unsigned(json_.Whole());
    } else if (key == "numSms") {
      device.multiprocessors = Narrow(json_.Whole());
    } else if (key == "computeMajor" || key == "computeMinor") {
      device.capability += (key == "computeMajor" ? 10U : 1U) * Narrow(json_.Whole());
    } else {
      json_.Skip();
    }
  });
  device.ordinal = Narrow(ordinal ? ordinal : id);
  if (!id) return;
  capture_.DescribeDevice(*id, device);
  rocm_devices_.AddListed(*id, device);
  if (capture_.api == event::Api::kUnknown)
    capture_.api = ApiOfGpu(capture_.dictionary[device.name]);
}

void ChromeReader::TakeEvent() {
  if (event_.is.coarse) capture_.remarks.Count(kCoarse);
  if (event_.category == "gpurec") {  // What our own export draws for the eye alone.
    if (event_.is.tells_of_loss) capture_.remarks.Count(kWasLossy);
    return;
  }
  switch (event_.is.phase) {
    case 'X': TakeSpan(); break;
    case 'B':
    case 'E': TakeHalf(Kind::kZone, event_.is.phase == 'B'); break;
    case 'b':
    case 'S': TakeHalf(Kind::kRange, true); break;
    case 'e':
    case 'F': TakeHalf(Kind::kRange, false); break;
    case 'i':
    case 'I':
    case 'n':
    case 'R':
    case 'T':
    case 'p': TakeInstant(); break;
    case 'C': TakeCounter(); break;
    case 'M': TakeMetadata(); break;
    case 's':
    case 't':
    case 'f': break;  // Arrows.
    case 0:           // Some writers end with {} to spare themselves the last comma.
      if (!event_.name.empty() || event_.is.start != kNever) capture_.remarks.Count(kNoPhase);
      break;
    default: capture_.remarks.Count(kOtherPhase);
  }
}

void ChromeReader::TakeSpan() {
  const ChromeEvent::Numbers& is = event_.is;
  Record record{.start = is.start, .link = Unsigned(is.correlation)};
  if (!is.duration || __builtin_add_overflow(is.start, *is.duration, &record.end))
    record.end = kNever;

  Category category = CategoryOf(event_.category);
  // Other programs use these words too: only Kineto says which device, or which launch.

  if ((IsWork(category) && !kineto_ && !is.device && !is.stream && !is.correlation) ||
      (category == Category::kProfiler && !is.pid.is_text && is.pid.key >= 0)) {
    category = Category::kOther;
  }
  switch (category) {
    case Category::kKernel:  // ONNX Runtime has this one category, with a capital, for all work.
      TakeOp(record, event_.category == "Kernel" ? KindOfWork(event_.name) : OpKind::kKernel);
      return;
    case Category::kCopy: TakeOp(record, OpKind::kCopy); return;
    case Category::kFill: TakeOp(record, OpKind::kFill); return;
    case Category::kGraph: TakeOp(record, OpKind::kGraph); return;
    case Category::kProfiler: return;
    case Category::kSync:
      record = OnStream(record);
      record.kind = Kind::kSync;
      break;
    case Category::kGpuZone:
      record = OnStream(record);
      record.kind = Kind::kGpuZone;
      NameZone(capture_, record, event_.name);
      break;
    case Category::kCall: TakeCall(record); return;
    case Category::kPython:
      record.kind = Kind::kFrame;
      record.thread = Thread();
      record.subject = Number(FrameSite(capture_.dictionary, event_.name));
      break;
    default:
      record.thread = Thread();
      record.extra = Number(StackPath(capture_.dictionary, event_.stack));
      if (category == Category::kOperator) {
        NameZone(capture_, record, event_.name, SiteKind::kOperator, event_.shapes,
                 ArgumentsOf(event_.name, event_.types, event_.values));
        if (is.sequence >= 0) {
          record.amount = ForwardStacks::Pack(Unsigned(is.sequence), Unsigned(is.forward_thread));
        }
      } else {
        NameZone(capture_, record, event_.name);
      }
      if (category == Category::kOther && record.extra == 0) {
        tracks_.Take(record, event_);
        return;
      }
  }
  capture_.Add(record);
}

void ChromeReader::TakeCall(Record call) {
  if (const event::Api api = ApiOfCall(event_.name); api != event::Api::kUnknown)
    capture_.api = api;
  capture_.calls_imply_kernels = true;
  call.kind = Kind::kCall;
  call.extra = Narrow(event_.is.status);
  if (call.extra != 0) call.outcome = event::Outcome::kFailed;
  call.thread = Thread();
  call.subject = Number(capture_.dictionary.Name(event_.name));
  call.source = event_.is.source;
  call.destination = event_.is.destination;
  capture_.Add(call);
}

void ChromeReader::TakeOp(Record op, OpKind kind) {
  const ChromeEvent::Numbers& is = event_.is;
  op = OnStream(op);
  op.kind = Kind::kOp;
  op.op = kind;
  op.state = is.state;
  op.subject = Number(capture_.dictionary.Name(event_.name));
  Shape shape = is.shape;
  if (kind == OpKind::kKernel)
    shape.collective = event_.collective.NumberIn(capture_.dictionary, event_.name);
  op.extra = capture_.dictionary.ShapeNumber(shape);
  const int64_t device = is.device.value_or(is.pid.key);
  op.device = capture_.FindDevice(device);
  if (kind != OpKind::kKernel) op.amount = Unsigned(is.bytes);
  if (kind == OpKind::kCopy) DescribeCopy(capture_.dictionary, op);
  if (is.source != event::Memory::kUnknown) op.source = is.source;
  if (is.destination != event::Memory::kUnknown) op.destination = is.destination;
  rocm_devices_.AddWork(device, op);
  capture_.Add(op);
}

void ChromeReader::TakeHalf(Kind kind, bool begins) {
  const ChromeEvent::Numbers& is = event_.is;
  Record record{.start = is.start, .thread = Thread(), .kind = begins ? kind : Kind::kEnd};
  record.link = Mix(Number(record.thread), 0);
  if (kind == Kind::kRange) {
    const uint64_t scope = is.global_id ? 0 : Number(Process()) + 1;
    record.link =
        Mix(Mix(HashOf(event_.category), HashOf(event_.name)), Mix(scope, HashOf(event_.id_text)));
  }
  if (begins) {
    NameZone(capture_, record, event_.name);
    capture_.AddBegin(record);
  } else {
    capture_.Add(record);
  }
}

void ChromeReader::TakeInstant() {
  if (event_.is.state != event::OpState::kDone && IsWork(CategoryOf(event_.category))) {
    TakeSpan();  // Our own export has work with no times so.
    return;
  }
  const std::string_view name = event_.name;
  if (event_.is.pid.is_text &&
      (name == "Record Window End" || name.starts_with("Iteration Start: ")))
    return;
  Record record{.start = event_.is.start, .thread = Thread()};
  if (name == "[memory]" || name == "[OutOfMemory]") {
    TakeMemory(record);
    return;
  }
  record.kind = event_.category == "step" ? Kind::kStep : Kind::kMark;
  record.subject = Number(capture_.dictionary.Zone(name));
  capture_.Add(record);
}

void ChromeReader::TakeMemory(Record record) {
  const ChromeEvent::Numbers& is = event_.is;
  const bool failed = event_.name != "[memory]";
  const int64_t bytes = std::max(is.bytes.value_or(0), -INT64_MAX);
  if (!failed && !is.address) capture_.remarks.Count(kNoAddress);
  if ((!failed && !is.address) || bytes == 0) return;

  const bool on_host = is.device_type.value_or(0) == 0;
  const uint16_t device = on_host ? 0 : capture_.FindDevice(is.device.value_or(0));
  record.subject = capture_.FindPool(record.thread, device, on_host ? "torch host" : "torch",
                                     event::Level::kPool);
  record.link = static_cast<uint64_t>(is.address.value_or(0));
  record.amount = static_cast<uint64_t>(std::abs(bytes));
  record.kind = bytes > 0 ? Kind::kAlloc : Kind::kFree;
  if (failed) record.kind = Kind::kAllocFailure;

  Capture::Pool& pool = capture_.pool(record.subject);
  if (!failed && record.start < pool.first && is.total_allocated) {
    pool.first = record.start;
    if (__builtin_sub_overflow(*is.total_allocated, bytes, &pool.bytes_before))
      pool.bytes_before = 0;
  }
  capture_.Add(record);
}

void ChromeReader::TakeCounter() {
  if (event_.is.series_skipped > 0) capture_.remarks.Count(kManySeries, event_.is.series_skipped);
  for (const auto& [series, value] : event_.series) {
    std::string name = event_.name;
    if (!event_.id_text.empty()) name += "[" + event_.id_text + "]";
    if (series != "value" && series != event_.name) name += "." + series;
    capture_.Add({.start = event_.is.start,
                  .amount = std::bit_cast<uint64_t>(value),
                  .thread = Thread(),
                  .subject = Number(capture_.dictionary.Zone(name)),
                  .kind = Kind::kCounter});
  }
}

void ChromeReader::TakeMetadata() {
  if (event_.name == "process_name") {
    capture_[Process()].command = capture_.dictionary.Name(event_.label);
  } else if (event_.name == "thread_name") {
    capture_[Thread()].name = capture_.dictionary.Name(event_.label);
  } else if (event_.name == "process_rank") {
    Capture::Process& process = capture_[Process()];
    process.rank = event::ValueOf(event::ToMaybe(event_.is.rank));
    process.world_size = Narrow(event_.is.world_size);
  }
}

ProcessId ChromeReader::Process() {
  const ProcessId id = capture_.FindProcess(event_.is.pid.key);
  Capture::Process& process = capture_[id];
  if (event_.is.pid.is_text && process.pid_text.empty()) {
    process.pid_text = event_.pid_text.substr(0, kMaxPidText);
    if (process.command == event::NameId::kNone)
      process.command = capture_.dictionary.Name(event_.pid_text);
  }
  return id;
}

ThreadId ChromeReader::Thread() {
  const std::pair identity(event_.is.pid.key, event_.is.tid.key);
  if (last_thread_ != ThreadId::kUnknown && identity == last_identity_) return last_thread_;
  last_identity_ = identity;
  last_thread_ = capture_.FindThread(Process(), identity.second);
  if (event_.is.tid.is_text && capture_[last_thread_].name == event::NameId::kNone) {
    capture_[last_thread_].name = capture_.dictionary.Name(event_.tid_text);
  }
  return last_thread_;
}

// On a GPU, `pid` is the device and `tid` the stream, which was once written as "stream 7".
Record ChromeReader::OnStream(Record record) {
  const ChromeEvent::Numbers& is = event_.is;
  const std::string_view text = event_.tid_text;
  const auto tid = is.tid.is_text ? ParseWhole(text.substr(text.rfind(' ') + 1)) : is.tid.key;
  record.stream = event::StreamId{Narrow(is.stream ? is.stream : tid)};
  if (is.process) {
    capture_.lists_lost_work = true;
    record.thread = capture_.FindThread(capture_.FindProcess(*is.process), 0);
  } else {
    record.track = Number(Process()) + 1;
  }
  return record;
}

}  // namespace gpurec::imports
