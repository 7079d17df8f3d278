#include "model/run_replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/quantity.h"

namespace gpurec::model {
namespace {

using format::ChunkType;

// Twice as long as a record waits for its chunk.
constexpr auto kCollectorLag = std::chrono::seconds(2);

constexpr size_t kMaxSightings = size_t{1} << 17;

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
  // A process's end is the last that is stored of it, so these are repeated or out of place.
  if (HasEnded(number)) {
    if (chunk.header.type == ChunkType::kEvents && !stopped_) {
      run_.damaged_bytes += sizeof(chunk.header) + chunk.payload.size();
    }
    return;
  }
  Live* live = Admit(number);
  if (live == nullptr) return;
  ProcessReplay& process = live->replay;
  fed_since_damage_.insert(number);
  process.StartChunk(chunk.header.type == ChunkType::kCheckpoint, segments_,
                     LastTimeOf(chunk.header));
  decoder_.Decode(chunk.payload, [&]<class Item>(const Item& item) {
    if constexpr (std::is_same_v<Item, format::Strand>) {
      if (observer) observer(number, item);
    }
    if (!stopped_ || kOutlivesRows<Item>) process(item);
  });
  process.EndChunk();
  if (process.process().ending) {
    Retire(number);
  } else {
    Index(*live, process.OldestLaunch());
  }
}

RunReplay::Live* RunReplay::Admit(uint32_t number) {
  if (const auto found = live_.find(number); found != live_.end()) return &found->second;
  if (stopped_ || number <= last_refused_) return nullptr;
  if (live_.size() < kMaxLiveProcesses && live_.size() + ended_.size() < kMaxProcesses) {
    return &live_.try_emplace(number, builder_, run_, shift_).first->second;
  }
  last_refused_ = number;
  ++refused_;
  return nullptr;
}

void RunReplay::Index(Live& process, std::optional<Time> oldest_launch) {
  if (const auto before = std::exchange(process.oldest_launch, oldest_launch)) {
    oldest_launches_.erase(oldest_launches_.find(*before));
  }
  if (oldest_launch) oldest_launches_.insert(*oldest_launch);
}

void RunReplay::Retire(uint32_t number) {
  Live& live = live_.at(number);
  live.replay.Finish();
  live.replay.process().stage = Process::Stage::kRead;
  ended_[number] = {.row = &live.replay.process(), .birth = live.replay.birth()};
  Index(live, std::nullopt);
  fed_since_damage_.erase(number);
  live_.erase(number);
}

void RunReplay::NoteDamage(uint64_t bytes) {
  if (bytes == 0) return;
  run_.damaged_bytes += bytes;
  for (const uint32_t number : std::exchange(fed_since_damage_, {})) {
    live_.at(number).replay.AbandonScopes();
  }
}

Time RunReplay::Settled() const {
  const Time settled = position() - kCollectorLag;
  return oldest_launches_.empty() ? settled : std::min(settled, *oldest_launches_.begin());
}

std::vector<Awaited> RunReplay::ListAwaited() const {
  std::vector<Awaited> list;
  for (const auto& [number, live] : live_) live.replay.ListAwaited(run_.budget_ppm != 0, list);
  return list;
}

std::set<uint32_t> RunReplay::LiveProcesses() const {
  std::set<uint32_t> numbers;
  for (const auto& [number, live] : live_) numbers.insert(number);
  return numbers;
}

void RunReplay::StopMakingRows() {
  stopped_ = true;
  for (auto& [number, live] : live_) {
    live.replay.StopEarly();
    Index(live, std::nullopt);
  }
}

void RunReplay::Finish() {
  while (!live_.empty()) Retire(live_.begin()->first);
  ResolveEndings();
  if (refused_ > 0) {
    AddNote(fmt::format(
        "at least {} of {} are left out of every figure, since a reader follows {} at once and {} "
        "in all; record fewer in one run",
        Counted(refused_, "process", "processes"), run_.path, FormatCount(kMaxLiveProcesses),
        FormatCount(kMaxProcesses)));
  }
  if (sightings_cut_) AddNote("only the first of the processes that recorded nothing are listed");
  for (const auto& [number, process] : ended_) {
    if (process.row->pid) sighted_.erase(*process.row->pid);
  }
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
  for (const auto& [number, ended] : ended_) {
    Process& process = *ended.row;
    if (!process.pid) continue;
    if (Process* before = std::exchange(latest_image[{*process.pid, ended.birth}], &process)) {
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

void RunReplay::AddNote(std::string text) {
  builder_.catalog().notes.push_back(
      {.run = &run_, .text = std::move(text), .kind = event::NoteKind::kGap});
}

void RunReplay::operator()(const event::RunStart& start) {
  run_.identity = start.id;
  run_.host = texts_.Text(start.host);
  run_.command = texts_.Text(start.command);
  run_.version = texts_.Text(start.version);
  run_.imported_from = texts_.Text(start.imported_from);
  builder_.catalog().SetStart(run_, start.time + shift_);
  run_.budget_ppm = start.budget_ppm;
  if (first_segment_time_ != Time()) run_.kept_from = first_segment_time_ + shift_;
}

void RunReplay::operator()(const event::WallClock& pair) {
  // One shift for the whole run, fixed before any process has had a row.
  if (std::exchange(aligned_, true) || !live_.empty() || !ended_.empty()) return;
  shift_ = builder_.AlignClock(pair.time, pair.unix_ns);
  if (run_.start) builder_.catalog().SetStart(run_, *run_.start + shift_);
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
  if (sighted_.size() < kMaxSightings) {
    sighted_[sighting.pid] = sighting.command;
  } else {
    sightings_cut_ = true;
  }
  if (sighting.parent_pid == 0) program_pid_ = sighting.pid;
}

void RunReplay::operator()(const event::ProcessEnd& end) {
  run_.ending = {.kind = end.ending, .code = end.code};
  run_.end = end.time + shift_;
}

void RunReplay::operator()(const event::RunEnd& /*end*/) { run_.closed = true; }

}  // namespace gpurec::model
