#pragma once

#include <map>
#include <set>

#include "read/files/capture/capture.h"

namespace gpurec::imports {

// On ROCm, Kineto numbers a GPU in two ways. Its list of devices and its memory events have HIP's
// ordinal. Its GPU work has the driver's number, which counts GPUs that are hidden from the
// program, and under roctracer the CPUs too. Both run in the same order, and nothing else ties
// them. Ownership: borrows `capture`, in which each number is the key of a device.
class RocmDevices {
 public:
  explicit RocmDevices(Capture& capture) : capture_(capture) {}

  void AddListed(int64_t ordinal, const event::Device& device) { listed_[ordinal] = device; }
  void AddWork(int64_t number, const Record& op);

  // Under rocprofiler-sdk a copy has the number of its destination, even if that is a CPU.
  void ExpectCopiesOnCpus() { copies_on_cpus_ = true; }

  // After the last event: describes each device with work as the one that HIP means.
  void Match();

 private:
  std::set<int64_t> OrdinalsWithMemory();
  event::Device Listed(int64_t ordinal) const;

  Capture& capture_;
  std::map<int64_t, event::Device> listed_;
  std::map<int64_t, bool> working_;  // Whether it has more than copies to the host.
  bool copies_on_cpus_ = false;
};

}  // namespace gpurec::imports
