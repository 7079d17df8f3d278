#pragma once

#include "analysis/timeline/buckets.h"

namespace gpurec::analysis {

// What the analysis keeps of a timed kernel, copy or fill until it can be put in order.
struct Work {
  Time start;
  Time end;
  Time launched;  // Its start, if the launch is not known.
  const Bucket* bucket = nullptr;
  uint32_t process = 0;
  event::StreamId stream{};
  float unused_share = 0;  // Of the multiprocessors, if its grid leaves most of them unused.
  bool launch_known = false;
  bool continues_replay = false;  // It is in a graph, and not the first of its launch to report.
};

}  // namespace gpurec::analysis
