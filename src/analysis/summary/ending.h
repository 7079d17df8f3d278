#pragma once

#include <map>
#include <span>

#include "analysis/timeline/device_timeline.h"
#include "read/model/sample_rows.h"
#include "read/model/sdk_rows.h"

namespace gpurec::analysis {

// Notes a GPU fault, a broken GPU or a failed allocation, so that a summary can lead with it. The
// post-mortem has the rest.
class EndingWatch {
 public:
  // A call that reported a fault.
  void Add(const model::Call& call);
  void Add(const model::AllocFailure& failure);
  void Add(const model::DeviceEvent& event);

  // Gives a finding to the device of each process that died of one.
  void Conclude(std::span<DeviceSummary> devices) const;

 private:
  std::map<model::Id, model::Call> faults_;                    // By process: the first,
  std::map<model::Id, model::AllocFailure> failures_;          // and the last.
  std::map<const model::Device*, model::DeviceEvent> errors_;  // The first.
};

}  // namespace gpurec::analysis
