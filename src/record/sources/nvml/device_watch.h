#pragma once

#include <memory>

#include "record/collector/collector.h"
#include "record/sources/interface/source.h"

namespace gpurec::nvml {

// Samples the memory, power, clocks and health of the GPUs that the run's processes use, five times
// a second. The driver is asked on a thread of its own, since it may be slow or hang.
// Ownership: borrows `collector` and `clock`, which must last as long as the process.
// Threads: the collector's.
class DeviceWatch final : public sources::Source {
 public:
  DeviceWatch(collector::Collector& collector, const Clock& clock);

  void Poll() override { Update(false); }
  void Flush(Duration /*patience*/) override { Update(true); }
  void Stop(End end) override;

 private:
  struct Shared;

  // Looks for new devices and logs the samples so far, if that is due or `now` asks for it.
  void Update(bool now);
  void Log(const collector::DeviceText& device, event::DeviceEvent event);
  void StartSampling();
  bool AwaitsADevice(Time now);
  static void Sample(const std::shared_ptr<Shared>& shared, const Clock& clock);

  collector::Collector& collector_;
  const Clock& clock_;
  std::shared_ptr<Shared> shared_;
  std::map<std::string, collector::DeviceText> devices_;  // By UUID.
  Time next_update_;
  size_t processes_ = 0;  // Live ones, as last seen,
  Time process_came_;     // and when that last rose.
  Time next_look_;
  bool started_ = false;
};

}  // namespace gpurec::nvml
