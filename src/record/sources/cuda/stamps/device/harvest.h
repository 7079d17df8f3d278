#pragma once

#include "record/sources/common/device_clock.h"
#include "record/sources/cuda/stamps/cohorts.h"
#include "record/sources/cuda/stamps/device/twin.h"

namespace gpurec::cuda::stamps {

// Stamps that have been queued, up to their Close.
struct Sample {
  Stamper::Lease lease;
  Method method{};           // kNone for a Close alone, which is a mark with a time.
  Cohort* cohort = nullptr;  // Null if nothing is to be reported: it calibrates, or was spoilt.
  bool calibrates = false;
  std::shared_ptr<const TwinLayout> twin;
  event::Op op;  // Its launch and its place.
  uint64_t bytes = 0;
  Time began;     // On the host: before the first stamp was queued,
  Time returned;  // after the work was,
  Time opening;   // and before and after the gate was opened.
  Time opened;
};

// Turns the stamps of one context into results, once the GPU has written them. It makes no call
// into the driver, so it goes on through a hang and after a fault.
//
// An interval between two stamps holds more than its work. In a graph, that excess is about what
// one stamp takes there. For a launch, it is the interval round an empty kernel, less that kernel's
// own length. Both are measured again and again, as they follow the GPU's clocks.
// Ownership: borrows both arguments.
// Threads: any.
class Harvest {
 public:
  Harvest(const Tools& tools, const Stamper& stamper)
      : tools_(tools), stamper_(stamper), marks_seen_(stamper.marks().size()) {}

  // In the order in which their Closes were queued. May throw std::bad_alloc.
  void Add(Sample sample);

  // Reports what has ended. False once nothing is in flight. One thread at a time.
  bool Reap();

  // What one more kernel adds to the GPU's time, in a stream and in a graph.
  Duration launch_pitch() const { return launch_pitch_.load(std::memory_order_relaxed); }
  Duration node_pitch() const { return node_pitch_.load(std::memory_order_relaxed); }

 private:
  // The median of the latest few values. Another process on the GPU makes wild ones.
  class Median {
   public:
    void Add(Duration value);
    Duration value() const { return value_; }

   private:
    std::array<Duration, 15> values_{};
    size_t count_ = 0;
    Duration value_{};
  };

  void Observe(const Sample& sample, Time now);
  void Calibrate(const Sample& sample);
  void ReportLaunch(const Sample& sample, Time now);
  void ReportNodes(const Sample& sample);
  void Report(sources::Result result, const Sample& sample, Time start, Duration length) const;
  void ReportMarks();
  Time ToHost(uint64_t stamp) const { return clock_.ToHost(sources::DeviceNs{stamp}); }

  const Tools& tools_;
  const Stamper& stamper_;
  std::mutex mutex_;
  std::vector<Sample> added_;
  std::vector<Sample> in_flight_;  // From here on, all is Reap's.
  std::vector<uint64_t> marks_seen_;
  sources::DeviceClock clock_;
  Duration clock_error_{};
  Median round_empty_;
  Median stamp_in_graph_;
  std::atomic<Duration> launch_pitch_{};
  std::atomic<Duration> node_pitch_{};
};

}  // namespace gpurec::cuda::stamps
