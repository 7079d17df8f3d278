#pragma once

#include <vector>

#include "analysis/fleet/heat_map.h"
#include "analysis/fleet/hosts.h"
#include "analysis/summary/summary.h"
#include "base/file.h"

// What is known of some runs of a job, without anything that grows with their length. Digests are
// made where the traces are, travel as bytes, and merge in any grouping.
namespace gpurec::analysis {

// What a whole job's digest says. It points into itself, so it can only be moved.
struct Fleet {
  model::Catalog catalog;
  Summary summary;  // Its devices have no list of steps, and it has no `work`.
  std::vector<HostShare> hosts;
  HeatMap heat;  // By the summary's devices.
};

// Threads: one at a time.
class Digest {
 public:
  // Of no run.
  Digest();

  // `parts` is how many digests the job has in all. They share one allowance of collectives.
  Digest(Summary summary, model::Catalog catalog, size_t parts);

  // The same build must decode it.
  Bytes Encode();

  // The first that is added keeps its clock. Throws Error for what Encode did not make.
  void Add(ByteView encoded);

  Fleet Conclude(const SummaryOptions& options) &&;

 private:
  void Absorb(Summary part, std::vector<StepBins> bins);

  model::Catalog catalog_;
  Summary summary_;
  std::vector<StepBins> bins_;  // By device.
  bool has_parts_ = false;
};

}  // namespace gpurec::analysis
