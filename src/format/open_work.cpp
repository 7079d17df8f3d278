#include "format/open_work.h"

#include <algorithm>
#include <utility>

namespace gpurec::format {

using event::Launch;

void OpenWork::Begin(uint32_t thread, const event::Call& call, uint64_t tag) {
  calls_.push_back({.call = call, .thread = thread, .tag = tag});
}

void OpenWork::Begin(uint32_t thread, const Launch& launch, uint64_t tag) {
  calls_.push_back({.call = {.time = launch.time,
                             .call = launch.call,
                             .stream = launch.stream,
                             .origin = launch.origin},
                    .launch = launch.id,
                    .thread = thread,
                    .tag = tag});
  launches_.insert_or_assign(launch.id,
                             PendingLaunch{.launch = launch, .thread = thread, .tag = tag});
}

std::optional<OpenCall> OpenWork::End(uint32_t thread, const event::CallEnd& end) {
  const auto found = std::ranges::find(calls_.rbegin(), calls_.rend(), thread, &OpenCall::thread);
  if (found == calls_.rend()) return std::nullopt;
  const OpenCall call = *found;
  calls_.erase(std::next(found).base());
  if (!event::WillReport(end.outcome)) launches_.erase(call.launch);
  return call;
}

const PendingLaunch* OpenWork::Match(const event::Op& op) {
  if (op.launch == event::LaunchId::kNone) return nullptr;
  const auto found = launches_.find(op.launch);
  if (found == launches_.end()) {
    // A driver may split one copy into several, which then arrive together.
    return op.launch == last_matched_.launch.id ? &last_matched_ : nullptr;
  }
  ++found->second.received;
  last_matched_ = found->second;
  const Launch& launch = last_matched_.launch;
  const bool uncounted = launch.ops == Launch::kUncounted;
  if (!uncounted && last_matched_.received >= launch.ops) launches_.erase(found);

  if (launches_.empty()) {
    if (!streams_.empty()) streams_ = {};
  } else if (op.state != event::OpState::kUnfinished) {
    StreamProgress& stream = streams_[StreamKey(launch)];
    stream.latest_ended = std::max(stream.latest_ended, launch.time);
    // The only sign that an uncounted launch is over is that the next on its stream has begun.
    if (stream.uncounted != launch.id) {
      if (stream.uncounted != event::LaunchId::kNone) launches_.erase(stream.uncounted);
      stream.uncounted = uncounted ? launch.id : event::LaunchId::kNone;
    }
  }
  return &last_matched_;
}

const PendingLaunch* OpenWork::BeingMade(uint32_t thread) const {
  const auto found = std::ranges::find(calls_.rbegin(), calls_.rend(), thread, &OpenCall::thread);
  return found != calls_.rend() ? Find(found->launch) : nullptr;
}

const PendingLaunch* OpenWork::Find(event::LaunchId launch) const {
  const auto found = launches_.find(launch);
  return found != launches_.end() ? &found->second : nullptr;
}

std::vector<OpenCall> OpenWork::TakeCalls() { return std::exchange(calls_, {}); }

std::vector<PendingLaunch> OpenWork::Launches() const {
  std::vector<PendingLaunch> launches;
  launches.reserve(launches_.size());
  for (const auto& [id, pending] : launches_) {
    const auto stream = streams_.find(StreamKey(pending.launch));
    launches.push_back(pending);
    launches.back().overtaken = pending.launch.ordering == event::Ordering::kInOrder &&
                                stream != streams_.end() &&
                                stream->second.latest_ended > pending.launch.time;
  }
  std::ranges::sort(launches, {}, [](const PendingLaunch& pending) {
    return std::pair(pending.launch.time, pending.launch.id);
  });
  return launches;
}

std::optional<Time> OpenWork::OldestLaunch() const {
  std::optional<Time> oldest;
  for (const auto& [id, pending] : launches_) {
    oldest = std::min(oldest.value_or(Time::max()), pending.launch.time);
  }
  return oldest;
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
  for (const PendingLaunch& pending : shed) launches_.erase(pending.launch.id);
  if (streams_.size() > kMaxPendingLaunches) streams_ = {};
  return shed;
}

uint64_t OpenWork::StreamKey(const Launch& launch) {
  return (uint64_t{static_cast<uint32_t>(launch.device)} << 32) |
         static_cast<uint32_t>(launch.stream);
}

}  // namespace gpurec::format
