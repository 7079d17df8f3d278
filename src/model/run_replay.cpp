#include "model/run_replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace gpurec::model {
namespace {

using format::ChunkType;

// Twice as long as a record waits for its chunk.
constexpr auto kCollectorLag = std::chrono::seconds(2);

// What is still read once rows are no longer made.
template <class Item>
constexpr bool kOutlivesRows =
    std::is_same_v<Item, event::Name> || std::is_same_v<Item, event::Note> ||
    std::is_same_v<Item, event::ProcessEnd>;

Time LastTimeOf(const format::ChunkHeader& header) {
  return format::FromNumber<Time>(static_cast<uint64_t>(header.last_ns));
}

}  // namespace

void RunReplay::Feed(const format::Chunk& chunk, const StrandObserver& observer) {
  const format::ChunkHeader& header = chunk.header;
  try {
    if (header.type == ChunkType::kSegment) {
      if (++segments_ == 1) first_segment_time_ = LastTimeOf(header);
    } else if (header.type != ChunkType::kEvents && header.type != ChunkType::kCheckpoint) {
      if ((header.flags & format::kChunkRequired) == 0) return;
      throw format::NewerTrace(fmt::format("chunk type {}", static_cast<int>(header.type)));
    } else if (header.process == format::kRunItself) {
      decoder_.Decode(chunk.payload, *this);
    } else {
      FeedProcess(chunk, observer);
    }
    latest_ = std::max(latest_, LastTimeOf(header));
  } catch (const format::MalformedChunk&) {
    NoteDamage(sizeof(header) + chunk.payload.size());
  } catch (const format::NewerTrace& unknown) {
    throw Error(fmt::format("{} needs {}, which this build does not know; upgrade gpurec",
                            run_.path, unknown.what()));
  }
}

void RunReplay::FeedProcess(const format::Chunk& chunk, const StrandObserver& observer) {
  const uint32_t number = chunk.header.process;
  if (stopped_ && !processes_.contains(number)) return;
  if (processes_.size() >= kMaxProcesses && !processes_.contains(number)) {
    throw Error(
        fmt::format("{} has more than {} processes, the most that gpurec reads; record "
                    "fewer in one run",
                    run_.path, kMaxProcesses));
  }
  ProcessReplay& process = processes_.try_emplace(number, builder_, run_, shift_).first->second;
  live_.insert(&process);
  process.StartChunk(chunk.header.type == ChunkType::kCheckpoint, segments_,
                     LastTimeOf(chunk.header));
  decoder_.Decode(chunk.payload, [&]<class Item>(const Item& item) {
    if constexpr (std::is_same_v<Item, format::Strand>) {
      if (observer) observer(number, item);
    }
    if (!stopped_ || kOutlivesRows<Item>) process(item);
  });
  process.EndChunk();
  if (process.process().ending) live_.erase(&process);
}

void RunReplay::NoteDamage(uint64_t bytes) {
  if (bytes == 0) return;
  run_.damaged_bytes += bytes;
  for (auto& [number, process] : processes_) process.AbandonScopes();
}

Time RunReplay::Settled() const {
  Time settled = position() - kCollectorLag;
  for (const ProcessReplay* process : live_) {
    settled = std::min(settled, process->OldestLaunch().value_or(settled));
  }
  return settled;
}

std::vector<Awaited> RunReplay::ListAwaited() const {
  std::vector<Awaited> list;
  for (const ProcessReplay* process : live_) process->ListAwaited(run_.budget_ppm != 0, list);
  return list;
}

std::set<uint32_t> RunReplay::LiveProcesses() const {
  std::set<uint32_t> numbers;
  for (const auto& [number, replay] : processes_) {
    if (!replay.process().ending) numbers.insert(number);
  }
  return numbers;
}

void RunReplay::StopMakingRows() {
  stopped_ = true;
  for (ProcessReplay* process : live_) process->StopEarly();
}

void RunReplay::Finish() {
  for (auto& [number, process] : processes_) {
    process.Finish();
    if (const auto pid = process.process().pid) sighted_.erase(*pid);
  }
  ResolveEndings();
  for (const auto& [pid, command] : sighted_) {
    const std::string text = texts_.Text(command);
    builder_.catalog().untraced.push_back(
        {.run = &run_, .pid = pid, .command = text.empty() ? run_.command : text});
  }
}

// A ring cannot tell an exec from a kill, but what else the trace holds often can.
void RunReplay::ResolveEndings() {
  std::map<std::pair<uint32_t, uint64_t>, Process*> latest_image;
  Process* program = nullptr;
  for (auto& [number, replay] : processes_) {
    Process& process = replay.process();
    if (!process.pid) continue;
    if (Process* before = std::exchange(latest_image[{*process.pid, replay.birth()}], &process)) {
      before->ending = {.kind = event::Ending::kExec};
      before->end = process.start;
      before->complete = true;
    }
    if (process.pid == program_pid_) program = &process;
  }
  if (program != nullptr && run_.ending) {
    program->ending = run_.ending;
    program->end = run_.end;
  }
}

void RunReplay::operator()(const event::RunStart& start) {
  run_.identity = start.id;
  run_.host = texts_.Text(start.host);
  run_.command = texts_.Text(start.command);
  run_.version = texts_.Text(start.version);
  run_.imported_from = texts_.Text(start.imported_from);
  run_.start = start.time + shift_;
  run_.budget_ppm = start.budget_ppm;
  if (first_segment_time_ != Time()) run_.kept_from = first_segment_time_ + shift_;
}

void RunReplay::operator()(const event::WallClock& pair) {
  // One shift for the whole run, fixed before any process has had a row.
  if (std::exchange(aligned_, true) || !processes_.empty()) return;
  shift_ = builder_.AlignClock(pair.time, pair.unix_ns);
  if (run_.start) *run_.start += shift_;
  if (run_.kept_from) *run_.kept_from += shift_;
}

void RunReplay::operator()(const event::Note& note) {
  if (texts_.Find(note.text) == nullptr || !notes_.insert(note.text).second) return;
  builder_.catalog().notes.push_back(
      {.run = &run_, .text = texts_.Text(note.text), .kind = note.kind});
}

void RunReplay::operator()(const event::Device& device) {
  if (devices_.size() < event::Device::kMaxCount) {
    devices_[device.id] = &builder_.AddDevice(Describe(device, run_, texts_));
  }
}

void RunReplay::operator()(const event::DeviceSample& sample) {
  const auto device = devices_.find(sample.device);
  if (device == devices_.end()) return;
  builder_.Add(DeviceSample{.device = device->second,
                            .time = sample.time + shift_,
                            .memory_used_bytes = sample.memory_used_bytes,
                            .power_mw = sample.power_mw,
                            .core_mhz = sample.core_mhz,
                            .memory_mhz = sample.memory_mhz,
                            .celsius = sample.celsius,
                            .throttle = sample.throttle});
}

void RunReplay::operator()(const event::KernelTotal& total) {
  Catalog& catalog = builder_.catalog();
  if (segments_ != 1 || ++earlier_kernels_ > event::Name::kMaxCount) return;
  catalog.earlier_kernels.push_back(
      {.run = &run_,
       .name = catalog.names.Intern(total.name.substr(0, event::Name::kMaxBytes)),
       .count = total.count,
       .total = Duration(static_cast<int64_t>(total.total_ns & format::kTimeMask))});
}

void RunReplay::operator()(const event::Sighting& sighting) {
  if (sighted_.size() < kMaxProcesses) sighted_[sighting.pid] = sighting.command;
  if (sighting.parent_pid == 0) program_pid_ = sighting.pid;
}

void RunReplay::operator()(const event::ProcessEnd& end) {
  run_.ending = {.kind = end.ending, .code = end.code};
  run_.end = end.time + shift_;
}

void RunReplay::operator()(const event::RunEnd& /*end*/) { run_.closed = true; }

}  // namespace gpurec::model
