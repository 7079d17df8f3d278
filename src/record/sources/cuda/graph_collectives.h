#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "record/recorder/recorder.h"

namespace gpurec::cuda {

// The collectives of one executable graph, for Recorder::Replay. Null if it has none.
using GraphCollectives = std::shared_ptr<const std::vector<event::ZoneId>>;

// `zones` are those of its nodes' origins. The result is in the order of their capture.
inline GraphCollectives CollectivesAmong(std::vector<event::ZoneId> zones,
                                         recorder::Recorder& recorder) {
  std::erase_if(zones, [&](event::ZoneId zone) { return !recorder.HasCaptured(zone); });
  if (zones.empty()) return nullptr;
  std::ranges::sort(zones);
  return std::make_shared<const std::vector<event::ZoneId>>(std::move(zones));
}

}  // namespace gpurec::cuda
