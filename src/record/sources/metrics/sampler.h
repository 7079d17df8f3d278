#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "trace/event/metric_events.h"

namespace gpurec::metrics {

// Samples one GPU from outside the processes that use it, for as long as it lives.
// Threads: one at a time, for all samplers together.
class Sampler {
 public:
  Sampler() = default;
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  virtual ~Sampler() = default;

  // Adds the samples since the last call, with no device. Returns how many were lost for want of
  // an earlier call. Throws Error, and is then of no more use.
  virtual uint64_t Read(std::vector<event::MetricSample>& samples) = 0;
};

struct Target {
  std::string uuid;  // Empty for the first GPU.
  pid_t user = 0;    // A process that uses it, whose CUPTI is tried first.
  Duration period{};
  Clock clock;
};

// These throw Error, with the cause and the remedy.
std::unique_ptr<Sampler> OpenCounters(const Target& target);  // CUPTI's PM sampling.
std::unique_ptr<Sampler> OpenGpm(const Target& target);       // NVML's, a sample for each Read.

struct Opened {
  std::unique_ptr<Sampler> sampler;  // Null if neither can be had.
  std::string why_no_counters;       // Empty if it has them.
};

// The first of those two that works.
Opened OpenBest(const Target& target);

// Makes this process see every GPU, and keeps tools out of its driver. Call it with one thread.
inline void ClearCudaEnvironment() {
  unsetenv("CUDA_VISIBLE_DEVICES");
  unsetenv("CUDA_INJECTION64_PATH");
}

// `value` is in the units of the metric's name.
inline void Store(event::MetricSample& sample, event::Maybe event::MetricSample::* field,
                  double value) {
  const double units =
      value / std::ranges::find(event::kMetrics, field, &event::Metric::field)->unit;
  if (units >= 0 && units < UINT32_MAX) sample.*field = event::ToMaybe(std::llround(units));
}

}  // namespace gpurec::metrics
