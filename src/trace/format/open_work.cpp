#include "trace/format/open_work.h"

#include <algorithm>
#include <utility>

namespace gpurec::format {

using event::Launch;

void OpenWork::Begin(uint32_t thread, const event::Call& call, uint64_t tag) {
  calls_.push_back({.call = call, .thread = thread, .tag = tag});
}

// Filled in place: a struct that is built and then copied stalls on its own narrow stores.
void OpenWork::Begin(uint32_t thread, const Launch& launch, uint64_t tag) {
  OpenCall& open = calls_.emplace_back();
  open.call.time = launch.time;
  open.call.call = launch.call;
  open.call.stream = launch.stream;
  open.launch = launch.id;
  open.thread = thread;
  open.tag = tag;
  open.call.origin = launch.origin;
  launches_.Add(launch, thread, tag);
}

std::optional<OpenCall> OpenWork::End(uint32_t thread, const event::CallEnd& end) {
  const auto found = std::ranges::find(calls_.rbegin(), calls_.rend(), thread, &OpenCall::thread);
  if (found == calls_.rend()) return std::nullopt;
  const OpenCall call = *found;
  calls_.erase(std::next(found).base());
  if (!event::WillReport(end.outcome)) launches_.Erase(call.launch);
  return call;
}

const PendingLaunch* OpenWork::Match(const event::Op& op) {
  if (op.launch == event::LaunchId::kNone) return nullptr;
  PendingLaunch* pending = launches_.Find(op.launch);
  // A driver may split one copy into several, and a kernel may launch others under its own id.
  if (pending == nullptr) return FindFinished(op.launch);

  const uint32_t ops = pending->launch.ops;
  const bool finished = pending->received + 1 >= ops && ops != Launch::kUncounted;
  if (finished) {
    pending = &KeepFinished(*pending);
    launches_.Erase(op.launch);
  }
  ++pending->received;
  if (launches_.empty()) {
    if (!streams_.empty()) ForgetStreams();
  } else if (op.state != event::OpState::kUnfinished) {
    NoteProgress(pending->launch, op);
  }
  return finished ? pending : launches_.Find(op.launch);
}

PendingLaunch& OpenWork::KeepFinished(const PendingLaunch& launch) {
  const size_t place = finished_count_++ % kFinishedKept;
  return place < finished_.size() ? finished_[place] = launch : finished_.emplace_back(launch);
}

const PendingLaunch* OpenWork::FindFinished(event::LaunchId launch) const {
  for (size_t age = 1; age <= finished_.size(); ++age) {
    const PendingLaunch& finished = finished_[(finished_count_ - age) % kFinishedKept];
    if (finished.launch.id == launch) return &finished;
  }
  return nullptr;
}

void OpenWork::NoteProgress(const Launch& launch, const event::Op& op) {
  if (last_stream_ == nullptr || last_stream_->first != StreamKey(launch)) {
    if (streams_.size() > (2 * launches_.size()) + kIdleStreamsKept) ForgetIdleStreams();
    last_stream_ = &*streams_.try_emplace(StreamKey(launch)).first;
  }
  StreamProgress& stream = last_stream_->second;
  if (launch.time > stream.latest_ended) {
    stream.latest_ended = launch.time;
    stream.earlier_start = stream.last_start;
  }
  if (op.state == event::OpState::kDone) stream.last_start = std::max(stream.last_start, op.start);
  // The only sign that an uncounted launch is over is that the next on its stream has begun.
  if (stream.uncounted == launch.id) return;
  const event::LaunchId over = std::exchange(
      stream.uncounted, launch.ops == Launch::kUncounted ? launch.id : event::LaunchId::kNone);
  if (over != event::LaunchId::kNone) launches_.Erase(over);
}

const PendingLaunch* OpenWork::BeingMade(uint32_t thread) const {
  const auto found = std::ranges::find(calls_.rbegin(), calls_.rend(), thread, &OpenCall::thread);
  return found != calls_.rend() ? Find(found->launch) : nullptr;
}

const PendingLaunch* OpenWork::Find(event::LaunchId launch) const { return launches_.Find(launch); }

std::vector<OpenCall> OpenWork::TakeCalls() { return std::exchange(calls_, {}); }

std::vector<PendingLaunch> OpenWork::Launches() const {
  std::vector<PendingLaunch> launches;
  launches.reserve(launches_.size());
  for (const PendingLaunch& pending : launches_) {
    launches.push_back(pending);
    launches.back().overtaken = IsOvertaken(pending.launch);
  }
  std::ranges::sort(launches, {}, [](const PendingLaunch& pending) {
    return std::pair(pending.launch.time, pending.launch.id);
  });
  return launches;
}

void OpenWork::Restore(const PendingLaunch& pending) {
  launches_.Add(pending.launch, pending.thread, pending.tag);
  *launches_.Find(pending.launch.id) = pending;
}

// Null unless its stream runs its work in order, and some has ended.
const OpenWork::StreamProgress* OpenWork::ProgressOf(const Launch& launch) const {
  if (launch.ordering != event::Ordering::kInOrder) return nullptr;
  const uint64_t key = StreamKey(launch);
  if (last_stream_ != nullptr && last_stream_->first == key) return &last_stream_->second;
  const auto found = streams_.find(key);
  return found != streams_.end() ? &found->second : nullptr;
}

bool OpenWork::IsOvertaken(const Launch& launch) const {
  const StreamProgress* stream = ProgressOf(launch);
  return stream != nullptr && stream->latest_ended > launch.time;
}

Time OpenWork::QueuedUntil(const Launch& launch) const {
  const StreamProgress* stream = ProgressOf(launch);
  return stream != nullptr && stream->latest_ended <= launch.time ? stream->earlier_start
                                                                  : Time::min();
}

std::optional<Time> OpenWork::EarliestStart() const {
  if (launches_.empty()) return std::nullopt;
  Time earliest = Time::max();
  for (const PendingLaunch& pending : launches_) {
    if (pending.launch.time >= earliest) continue;
    earliest = std::min(earliest, std::max(pending.launch.time, QueuedUntil(pending.launch)));
  }
  return earliest;
}

std::vector<OpenCall> OpenWork::ShedCalls() {
  if (calls_.size() <= kMaxOpenCalls) return {};
  const auto kept = calls_.end() - (kMaxOpenCalls / 2);
  std::vector<OpenCall> shed(calls_.begin(), kept);
  calls_.erase(calls_.begin(), kept);
  return shed;
}

std::vector<PendingLaunch> OpenWork::ShedLaunches() {
  if (launches_.size() <= kMaxPendingLaunches) return {};
  std::vector<PendingLaunch> shed = Launches();
  shed.resize(shed.size() - (kMaxPendingLaunches * 3 / 4));
  for (const PendingLaunch& pending : shed) launches_.Erase(pending.launch.id);
  if (streams_.size() > kMaxPendingLaunches) ForgetStreams();
  return shed;
}

void OpenWork::ForgetIdleStreams() {
  decltype(streams_) busy;
  for (const PendingLaunch& pending : launches_) {
    busy.insert(streams_.extract(StreamKey(pending.launch)));
  }
  streams_ = std::move(busy);
  last_stream_ = nullptr;
}

void OpenWork::ForgetStreams() {
  streams_ = {};
  last_stream_ = nullptr;
}

uint64_t OpenWork::StreamKey(const Launch& launch) {
  return (uint64_t{static_cast<uint32_t>(launch.device)} << 32) |
         static_cast<uint32_t>(launch.stream);
}

}  // namespace gpurec::format
