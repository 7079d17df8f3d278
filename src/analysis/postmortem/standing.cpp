#include "analysis/postmortem/standing.h"

#include <algorithm>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kMostThreads = 1024;

// A thread that is still stalled has another sample within this, and twice its last one's length.
constexpr auto kLateLook = std::chrono::milliseconds(100);

}  // namespace

Standing::Thread& Standing::Of(uint32_t thread) {
  if (threads_.size() >= kMostThreads) [[unlikely]] {
    std::vector<Time> times;
    times.reserve(threads_.size());
    for (const auto& [id, known] : threads_) times.push_back(known.last_heard());
    const Time median = Median(std::move(times));
    std::erase_if(threads_, [&](const auto& entry) { return entry.second.last_heard() <= median; });
  }
  return threads_[thread];
}

void Standing::Add(const model::HostSample& sample) {
  Thread& thread = Of(sample.thread);
  if (sample.time >= thread.sample.time) thread.sample = sample;
  if (sample.length == Duration()) last_survey_ = std::max(last_survey_, sample.time);
}

void Standing::Add(const model::Call& call) {
  Thread& thread = Of(call.thread);
  thread.last_call = std::max(thread.last_call, call.end.value_or(call.start));
  last_call_ = std::max(last_call_, thread.last_call);
}

std::vector<model::HostSample> Standing::Threads() const {
  Time latest;
  for (const auto& [id, thread] : threads_) latest = std::max(latest, thread.last_heard());
  std::vector<model::HostSample> samples;
  for (const auto& [id, thread] : threads_) {
    const model::HostSample& sample = thread.sample;
    const bool is_current =
        last_survey_ > last_call_
            ? sample.time >= last_survey_
            : sample.length > Duration() && latest - sample.time - kLateLook <= 2 * sample.length;
    if (is_current && sample.time > thread.last_call) samples.push_back(sample);
  }
  return samples;
}

}  // namespace gpurec::analysis
