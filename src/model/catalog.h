#pragma once

#include <deque>
#include <span>

#include "model/names.h"
#include "model/rows.h"

namespace gpurec::model {

// The small tables, which are kept whole. The large ones only pass through a Consumer.
// Ownership: rows point into it, and stay valid when it grows or is moved.
struct Catalog {
  Catalog() = default;
  Catalog(Catalog&&) = default;  // NOLINT(performance-noexcept-move-constructor): deques allocate.
  Catalog& operator=(Catalog&&) = default;
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;
  ~Catalog() = default;

  Names names;
  std::deque<Run> runs;
  std::deque<Process> processes;
  std::deque<UntracedProcess> untraced;
  std::deque<Device> devices;
  std::deque<Loss> losses;
  std::deque<Note> notes;
};

// Takes the large tables in batches, in no strict order of time. A batch is valid for one call.
class Consumer {
 public:
  Consumer() = default;
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  virtual ~Consumer() = default;

  virtual void OnOps(std::span<const GpuOp> /*ops*/) {}
  virtual void OnCalls(std::span<const Call> /*calls*/) {}

  // No operation still to come should start before `time`.
  virtual void OnSettled(Time /*time*/) {}
};

}  // namespace gpurec::model
