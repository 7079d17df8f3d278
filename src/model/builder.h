#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/catalog.h"

namespace gpurec::model {

// Gathers the rows of all the traces read together: numbers them, merges devices that are the same,
// puts the runs on one clock, and hands the large tables on in batches.
// Ownership: borrows both arguments.
// Threads: one at a time.
class Builder {
 public:
  Builder(Catalog& catalog, Consumer& consumer) : catalog_(catalog), consumer_(consumer) {}

  Catalog& catalog() { return catalog_; }

  Run& AddRun(const std::string& path);
  Process& AddProcess(const Run& run);
  Device& AddDevice(Device device);

  // What to add to the times of a run whose clock read `time` at `unix_ns`. The first run to ask
  // keeps its clock.
  Duration AlignClock(Time time, uint64_t unix_ns);

  // A call has its id from its start, since its operations may be added before it is.
  Id NextCallId() { return ++calls_made_; }

  // A row with its id, to be filled in before anything else is added.
  GpuOp& AddOp() {
    if (ops_.size() == kBatchRows) Flush();
    GpuOp& op = ops_.emplace_back();
    op.id = ++ops_made_;
    return op;
  }

  void AddCall(const Call& call) {
    if (calls_.size() == kBatchRows) Flush();
    calls_.push_back(call);
  }

  void Settle(Time time);
  void Flush();

 private:
  static constexpr size_t kBatchRows = 1024;

  Catalog& catalog_;
  Consumer& consumer_;
  std::map<std::string, Device*> devices_;
  std::optional<Duration> first_epoch_;
  std::vector<GpuOp> ops_;
  std::vector<Call> calls_;
  Id ops_made_ = 0;
  Id calls_made_ = 0;
};

}  // namespace gpurec::model
