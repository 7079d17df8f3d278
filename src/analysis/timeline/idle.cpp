#include "analysis/timeline/idle.h"

#include <algorithm>
#include <utility>

#include "trace/event/cost.h"

namespace gpurec::analysis {
namespace {

// Gives `bucket` the time from `start` to `end`, out of parts that follow one another.
void Carve(Time start, Time end, const Bucket* bucket, std::vector<Blame>& parts) {
  for (const Blame& part : std::exchange(parts, {})) {
    const Time first = std::clamp(start, part.start, part.end);
    const Time last = std::clamp(end, first, part.end);
    if (first == last) {
      parts.push_back(part);
      continue;
    }
    if (part.start < first) parts.push_back({part.start, first, part.bucket, part.call});
    parts.push_back({first, last, bucket});
    if (last < part.end) parts.push_back({last, part.end, part.bucket, part.call});
  }
}

// What CUPTI added to the launch of a graph: all but a plain launch's time, up to so much a node.
Duration TracingCostOf(const HostSpan& replay, std::span<const Work> rest) {
  constexpr size_t kMostInterleaved = 64;
  const Duration beyond = replay.end - replay.start - event::cost::kPlainReplay;
  Duration most{};
  for (size_t at = 0, others = 0; at < rest.size() && most < beyond; ++at) {
    if (rest[at].call == replay.call) {
      most += event::cost::kMostForANode;
    } else if (++others > kMostInterleaved) {
      break;
    }
  }
  return std::clamp(beyond, Duration(), most);
}

}  // namespace

void GapCutter::Cut(const Gap& gap, std::span<const Work> rest, std::vector<Blame>& parts) {
  const Work& next = rest.front();
  const HostSpan* launch = host_.LaunchOf(next);
  at_ = gap.start;
  if (next.call != 0 && next.launched > at_) {
    host_.Cut({gap.last_launch, &next, launch, gap.between_steps}, at_, next.launched, parts);
    std::erase_if(parts, [](const Blame& part) { return part.start == part.end; });
    if (next.traced && !next.bucket->in_graph) SetRecorderApart(gap, next, parts);
    at_ = next.launched;
  }
  // A later node of a graph does not wait for the call, once the first has run.
  // Nor does a copy that was queued behind other work, though its call blocks until it is done.
  const bool was_queued =
      next.bucket->in_graph
          ? next.launched <= gap.last_launch
          : next.launched <= gap.start && next.start - gap.start <= HostLog::kShortestBlocking;
  if (launch != nullptr && !was_queued) {
    CutLaunch(*launch, rest, parts);
  }
  if (at_ < next.start) {
    // The host answers for the time that a launch takes to arrive, but not for a long wait after.
    const bool is_late = at_ > gap.start && next.start - at_ <= HostLog::kLongestLaunch;
    const Bucket* place = launch != nullptr ? launch->bucket : next.bucket;
    if (is_late && !place->captured) {
      parts.push_back({at_, next.start, buckets_.Derive(*place, Charge::kLaunching),
                       launch == nullptr ? next.call : 0});
    } else {
      parts.push_back(
          {at_, next.start, is_late ? buckets_.Find(Charge::kLaunching) : Queued(gap, next)});
    }
  }
  CarveScratch(gap, next, parts);
}

void GapCutter::CutLaunch(const HostSpan& launch, std::span<const Work> rest,
                          std::vector<Blame>& parts) {
  const Work& next = rest.front();
  const auto blame_until = [&](Time end, const Bucket* bucket) {
    end = std::min(end, next.start);
    if (end > at_) parts.push_back({std::exchange(at_, end), end, bucket, launch.call});
  };
  if (next.traced && launch.role == CallRole::kReplay) {
    const Time plain = launch.start + event::cost::kPlainReplay;
    blame_until(std::min(plain, launch.end), buckets_.Derive(*launch.bucket, Charge::kLaunching));
    blame_until(std::min(plain + TracingCostOf(launch, rest), launch.end),
                buckets_.Find(Charge::kRecorder));
  }
  blame_until(launch.end, launch.bucket);
}

// The trace does not say when the recorder ran, so its usual cost is taken from just before the
// launch.
void GapCutter::SetRecorderApart(const Gap& gap, const Work& next, std::vector<Blame>& parts) {
  if (parts.empty() || parts.back().span != nullptr) return;
  const auto [warm, cold] = event::cost::kTimedLaunch;
  const Duration apart = std::min(next.launched - gap.last_launch, event::cost::kCoolingTime);
  const Duration cost = warm + ((cold - warm) * apart.count() / event::cost::kCoolingTime.count());
  const Time start = std::max(parts.back().start, next.launched - cost);
  parts.back().end = start;
  if (parts.back().start == start) parts.pop_back();
  parts.push_back({start, next.launched, buckets_.Find(Charge::kRecorder)});
}

void GapCutter::CarveScratch(const Gap& gap, const Work& next, std::vector<Blame>& parts) {
  for (const HostSpan& wait : host_.ScratchAfter(gap.start)) {
    if (wait.end > next.end && wait.start > next.launched) break;
    if (wait.process == next.process) Carve(wait.start, wait.end, wait.bucket, parts);
  }
}

const Bucket* GapCutter::Queued(const Gap& gap, const Work& next) {
  if (next.call == 0) return buckets_.Find(Charge::kUnexplained);
  // The nodes of a graph run on streams of the driver's choice.
  const bool same = next.stream == gap.stream || next.bucket->in_graph;
  return buckets_.Find(same ? Charge::kQueued : Charge::kOtherStream);
}

void GapCutter::CutUntimed(const Gap& gap, const Work& next, std::span<const Time> untimed,
                           std::vector<Blame>& parts) {
  const Bucket* unknown = buckets_.Find(Charge::kUntimed);
  at_ = gap.start;
  std::vector<Blame> calls;
  for (size_t index = 0; index <= untimed.size(); ++index) {
    const Time launched = index > 0 ? untimed[index - 1] : gap.last_launch;
    Work after = next;
    if (index < untimed.size()) after.launched = untimed[index];
    if (after.launched - launched < HostLog::kLongestLaunch) continue;
    calls.clear();
    host_.Cut({launched, &after}, launched, after.launched, calls);
    bool drained = false;
    for (const Blame& call : calls) {
      const Charge charge = call.bucket->charge;
      drained |= charge == Charge::kSync;
      const bool is_slow = charge == Charge::kAllocating || charge == Charge::kInDriver;
      if (!drained || !is_slow || call.start < at_) continue;
      if (at_ < call.start) parts.push_back({at_, call.start, unknown});
      at_ = parts.emplace_back(call).end;
    }
  }
  if (at_ < next.start) parts.push_back({at_, next.start, unknown});
}

void GapCutter::AddBlindSpot(Time start, Time end, size_t most) {
  blind_spots_.emplace(start, end);
  if (blind_spots_.size() <= most) return;
  const Stretch first = blind_spots_.top();
  blind_spots_.pop();
  const Stretch both{first.first, std::max(first.second, blind_spots_.top().second)};
  blind_spots_.pop();
  blind_spots_.push(both);
}

void GapCutter::CarveBlindSpots(Time until, std::vector<Blame>& parts) {
  const auto reach = [&](Time time) {
    for (; !blind_spots_.empty() && blind_spots_.top().first <= time; blind_spots_.pop()) {
      blind_until_ = std::max(blind_until_, blind_spots_.top().second);
    }
  };
  for (const Blame& part : std::exchange(parts, {})) {
    for (Time at = part.start; at < part.end; at = parts.back().end) {
      reach(at);
      if (blind_until_ > at) {
        parts.push_back({at, std::min(blind_until_, part.end), buckets_.Find(Charge::kUntimed)});
      } else {
        const Time next = blind_spots_.empty() ? Time::max() : blind_spots_.top().first;
        parts.push_back({at, std::min(next, part.end), part.bucket, part.call});
      }
    }
  }
  reach(until);
}

}  // namespace gpurec::analysis
