#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "analysis/timeline/work.h"

namespace gpurec::analysis {

// The time that one sample of a thread stands for.
struct SampledSpan {
  Time start;
  Time end;
  const Bucket* bucket = nullptr;  // kHostGap if the thread only ran.
  uint32_t process = 0;
  uint32_t thread = 0;  // 0 for a worker, which stands in for whichever thread waits for it.
};

// What a sample's time is charged to, by its state and by the frames on its stack.
BucketKey KeyFor(const model::HostSample& sample);

// The samples of one device's hosts, kept until its work has been read that far.
class SampleLog {
 public:
  // False if an older one had to go.
  bool Add(const SampledSpan& span);
  void Merge(const SampleLog& other, uint32_t process);

  bool empty() const { return spans_.empty(); }
  size_t size() const { return spans_.size(); }

  // Must be called after adding, before the two below.
  void Sort();

  // Those that tell what the launcher of `next` did between two of its calls, in order and cut to
  // that time. The result is valid until the next call.
  const std::vector<SampledSpan>& Between(Time start, Time end, const Work& next);

  // Forgets those that ended before `time`, but for the newest `keep`.
  void Trim(Time time, size_t keep);

 private:
  std::deque<SampledSpan> spans_;  // By their ends.
  std::vector<SampledSpan> found_;
};

}  // namespace gpurec::analysis
