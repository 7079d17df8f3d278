#pragma once

#include <span>
#include <vector>

#include "read/model/catalog.h"
#include "trace/event/ailments.h"

namespace gpurec::analysis {

// The events of one kind that one GPU reported.
struct Complaint {
  model::DeviceEvent last;
  uint64_t count = 0;
};

// Keeps the last of each kind, in bounded memory.
class Complaints {
 public:
  void Add(const model::DeviceEvent& event);

  // The gravest first.
  std::vector<Complaint> Sorted() const;

 private:
  static constexpr size_t kMost = 256;

  std::vector<Complaint> all_;
};

// By the code that CUDA gave the fault.
event::Culprit CulpritOfFault(const model::Call& reported_by);

}  // namespace gpurec::analysis
