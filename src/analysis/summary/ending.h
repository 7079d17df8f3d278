#pragma once

#include <map>
#include <span>

#include "analysis/timeline/device_timeline.h"
#include "read/model/sdk_rows.h"

namespace gpurec::analysis {

// Notes a GPU fault or a failed allocation, so that a summary can lead with it. The post-mortem has
// the rest.
class EndingWatch {
 public:
  // A call that reported a fault.
  void Add(const model::Call& call);
  void Add(const model::AllocFailure& failure);

  // Gives a finding to the device of each process that died of one.
  void Conclude(std::span<DeviceSummary> devices) const;

 private:
  std::map<model::Id, model::Call> faults_;            // By process: the first,
  std::map<model::Id, model::AllocFailure> failures_;  // and the last.
};

}  // namespace gpurec::analysis
