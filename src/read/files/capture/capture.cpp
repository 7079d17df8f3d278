#include "read/files/capture/capture.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/quantity.h"
#include "read/files/parse/decimal.h"

namespace gpurec::imports {
namespace {

// Threads with no number of their own get one from here up, above any that Linux gives.
constexpr uint32_t kFirstMadeUpTid = 2'000'000'000;

void CheckRoom(size_t count, size_t limit, std::string_view things) {
  if (count < limit) return;
  throw Error("it has more than " + FormatCount(limit) + " " + std::string(things) +
              ", the most that gpurec reads from one file; record fewer");
}

}  // namespace

ProcessId Capture::FindProcess(int64_t key) {
  if (const auto found = process_ids_.find(key); found != process_ids_.end()) return found->second;
  CheckRoom(processes_.size(), kMaxProcesses, "processes");
  processes_.push_back({.pid = Narrow(key)});
  return process_ids_[key] = static_cast<ProcessId>(processes_.size() - 1);
}

ThreadId Capture::FindThread(ProcessId process, int64_t key) {
  const auto found = thread_ids_.find({process, key});
  if (found != thread_ids_.end()) return found->second;
  CheckRoom(threads_.size(), kMaxThreads, "threads");
  const auto number = static_cast<uint32_t>(threads_.size());
  threads_.push_back(
      {.process = process,
       .tid = std::in_range<uint32_t>(key) ? Narrow(key) : kFirstMadeUpTid + number});
  return thread_ids_[{process, key}] = ThreadId{number};
}

uint16_t Capture::FindDevice(int64_t key) {
  const auto found = device_numbers_.find(key);
  if (found != device_numbers_.end()) return found->second;
  CheckRoom(devices_.size(), event::Device::kMaxCount, "devices");
  const auto number = static_cast<uint16_t>(devices_.size() + 1);
  devices_.push_back({.id = event::DeviceId{number}, .ordinal = Narrow(key)});
  return device_numbers_[key] = number;
}

uint32_t Capture::FindPool(ThreadId thread, uint16_t device, std::string_view pool_name,
                           event::Level level) {
  const event::NameId name_id = dictionary.Name(pool_name);
  uint32_t& number = pool_numbers_[{(*this)[thread].process, device, name_id}];
  if (number != 0) return number;
  CheckRoom(pools_.size(), event::Pool::kMaxCount, "memory pools");
  number = static_cast<uint32_t>(pools_.size() + 1);
  pools_.push_back(
      {.definition = {.id = event::PoolId{number},
                      .name = name_id,
                      .device = event::DeviceId{device},
                      .level = level,
                      .memory = device != 0 ? event::Memory::kDevice : event::Memory::kHost},
       .thread = thread});
  return number;
}

void Capture::DescribeDevice(int64_t key, event::Device description) {
  event::Device& known = device(FindDevice(key));
  description.id = known.id;
  known = description;
}

void Capture::AddToCommand(std::string_view word) {
  if (command.size() < event::Name::kMaxBytes)
    command.append(command.empty() ? "" : " ").append(word);
}

void Capture::Add(Record record) {
  if (record.start == INT64_MIN) record.start = kNever;
  if (record.start == kNever && record.kind != Kind::kOp && record.kind != Kind::kSync) {
    remarks.Count(kNoStart);
    return;
  }
  if (record.kind == Kind::kCall || record.kind == Kind::kOp) ++places_;
  Survey(record);
  switch (record.kind) {
    case Kind::kCall:
    case Kind::kOp:
    case Kind::kSync: {
      record.link &= INT64_MAX >> 1;
      record.tie = places_;
      const int64_t after_calls = record.kind != Kind::kCall ? 1 : 0;
      by_launch.Add(
          {{(2 * static_cast<int64_t>(record.link)) + after_calls, record.start}, record});
      break;
    }
    case Kind::kAlloc:
    case Kind::kFree:
      record.tie =
          ++memory_events_;  // Many share a microsecond, and the peak depends on the order.
      by_pair.Add(
          {{static_cast<int64_t>(record.link + (uint64_t{record.subject} << 48)), record.start},
           record});
      break;
    case Kind::kEnd:
      by_pair.Add({{static_cast<int64_t>(record.link), record.start}, record});
      break;
    default: by_time.Add({TimeKey(record), record});
  }
}

void Capture::AddBegin(const Record& record) {
  if (record.start == kNever) {
    remarks.Count(kNoStart);
    return;
  }
  Survey(record);
  by_pair.Add({{static_cast<int64_t>(record.link), record.start}, record});
}

ThreadId Capture::MainThread() {
  if (calling_thread_ != ThreadId::kUnknown) return calling_thread_;
  if (first_thread_ == ThreadId::kUnknown) first_thread_ = FindThread(FindProcess(0), 0);
  return first_thread_;
}

uint64_t Capture::fingerprint() const {
  return Mix(op_count > 0 ? op_digest_ : host_digest_, rank ? uint64_t{*rank} + 1 : 0);
}

OpSample Capture::TakeSample() {
  const auto callers =
      std::ranges::count_if(processes_, [](const Process& process) { return process.calls > 0; });
  sample_.Finish(callers > 1 || has_several_devices_);
  return std::move(sample_);
}

void Capture::Survey(const Record& record) {
  if (record.kind == Kind::kSync) return;
  if (first_thread_ == ThreadId::kUnknown) first_thread_ = record.thread;
  if (record.thread != ThreadId::kUnknown) {
    Process& process = (*this)[(*this)[record.thread].process];
    if (process.thread == ThreadId::kUnknown) process.thread = record.thread;
    if (record.kind == Kind::kCall) {
      if (calling_thread_ == ThreadId::kUnknown) calling_thread_ = record.thread;
      if (process.calls++ == 0) {
        process.thread = record.thread;
        process.first_call = places_;
      }
      process.last_call = places_;
    }
  }
  const uint64_t digest =
      Mix(static_cast<uint64_t>(record.start), static_cast<uint64_t>(record.end));
  if (record.kind == Kind::kOp) {
    SurveyOp(record, digest);
  } else {
    host_digest_ += Mix(digest, (*this)[record.thread].tid);
  }
  const bool has_no_times = record.kind == Kind::kOp && record.start == 0 && record.end == 0;
  if (!has_no_times) spread.Add(record.start);
}

void Capture::SurveyOp(const Record& op, uint64_t digest) {
  const size_t name_bytes = dictionary[event::NameId{op.subject}].size();
  ++op_count;
  op_digest_ += Mix(digest, name_bytes);
  has_kernels |= op.op == event::OpKind::kKernel;
  sample_.Add(op, op.device != 0 ? device(op.device).ordinal : 0, name_bytes);
  if (op.device == 0) return;
  has_several_devices_ |= last_device_ != 0 && op.device != last_device_;
  last_device_ = op.device;
}

Keyed::Key TimeKey(const Record& record) {
  const bool encloses = record.kind == Kind::kZone || record.kind == Kind::kRange ||
                        record.kind == Kind::kFrame || record.kind == Kind::kCall;
  return {record.start, encloses ? ~record.end : INT64_MAX};
}

}  // namespace gpurec::imports
