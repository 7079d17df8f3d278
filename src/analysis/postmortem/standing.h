#pragma once

#include <map>
#include <vector>

#include "read/model/rows.h"

namespace gpurec::analysis {

// Where the threads of one process stood at the last, by their samples. Memory is bounded.
class Standing {
 public:
  void Add(const model::HostSample& sample);
  void Add(const model::Call& call);

  // The last sample of each thread that may still have been there, by the threads' ids.
  std::vector<model::HostSample> Threads() const;

 private:
  struct Thread {
    Time last_call;
    model::HostSample sample;

    Time last_heard() const { return std::max(last_call, sample.time); }
  };

  Thread& Of(uint32_t thread);

  std::map<uint32_t, Thread> threads_;
  Time last_call_;
  Time last_survey_;  // When a quiet process last had all its threads sampled.
};

}  // namespace gpurec::analysis
