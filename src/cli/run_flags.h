#pragma once

#include <optional>
#include <string>

#include "cli/verb.h"
#include "record/launch/recording.h"

namespace gpurec::cli {

// The flags of `run` that say what to record, and when.
class RunFlags {
 public:
  void Declare(Flags flags);

  // These throw UsageError.
  void Apply(launch::RecordingOptions& options) const;
  std::optional<Duration> HangAfter() const;

 private:
  void ApplyKeep(ring::Settings& settings) const;
  void ApplyCaptureRange(ring::Settings& settings) const;
  void ApplyCounters(ring::Settings& settings) const;
  void ApplyMetrics(ring::Settings& settings) const;

  std::string stacks_ = "auto";
  std::string memory_ = "backing";
  std::string sample_rate_;
  std::string metric_rate_;
  std::string overhead_;
  std::string keep_;
  std::string hang_after_;
  std::string delay_;
  std::string duration_;
  std::string capture_range_;
  std::string counters_;
  std::string counted_kernels_;
  std::string ring_size_;
  std::string ring_parent_;
  bool torch_ops_ = false;
  bool metrics_ = false;
  bool paused_ = false;
};

}  // namespace gpurec::cli
