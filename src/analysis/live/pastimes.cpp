#include "analysis/live/pastimes.h"

#include <algorithm>

namespace gpurec::analysis {
namespace {

const model::Path* OwnLine(const model::Path* stack) {
  return stack != nullptr && stack->own != nullptr ? stack->own : stack;
}

}  // namespace

void Pastimes::OnRows(model::Batch batch) {
  if (const auto* calls = std::get_if<model::Rows<model::Call>>(&batch)) {
    for (const model::Call& call : *calls) {
      Add(*call.process, call.thread, call.start, call.latest_end(),
          {OwnLine(call.origin.stack), call.name, {}}, {.call = call});
    }
  } else if (const auto* samples = std::get_if<model::Rows<model::HostSample>>(&batch)) {
    for (const model::HostSample& sample : *samples) {
      Add(*sample.process, sample.thread, sample.time - sample.length, sample.time,
          {OwnLine(sample.stack), nullptr, sample.state}, {.sample = sample});
    }
  }
}

void Pastimes::Add(const model::Process& process, uint32_t thread, Time start, Time end,
                   const Key& key, const Pastime& pastime) {
  for (size_t index = 0; index < incidents_.size(); ++index) {
    const Incident& incident = incidents_[index];
    const Duration overlap = std::min(end, incident.end) - std::max(start, incident.start);
    if (overlap <= Duration::zero() || incident.has_cause || process.pid != incident.pid ||
        (incident.thread != 0 && thread != incident.thread)) {
      continue;
    }
    pastimes_[index].try_emplace(key, pastime).first->second.time += overlap;
  }
}

std::optional<Pastime> Pastimes::PastimeIn(size_t incident) const {
  const auto longest = std::ranges::max_element(pastimes_[incident], {},
                                                [](const auto& each) { return each.second.time; });
  const Duration length = incidents_[incident].end - incidents_[incident].start;
  if (longest == pastimes_[incident].end() || longest->second.time < length / 3)
    return std::nullopt;
  return longest->second;
}

}  // namespace gpurec::analysis
