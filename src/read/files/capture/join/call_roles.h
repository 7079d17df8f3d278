#pragma once

#include <vector>

#include "read/files/capture/dictionary.h"
#include "read/files/capture/record.h"

namespace gpurec::imports {

enum class CallRole : uint8_t {
  kUnknown,
  kOther,
  kLaunch,  // Of a kernel.
  kReplay,  // Of a graph.
  kTransfer,
  kBeginCapture,
  kEndCapture,
  kDeviceWait,
};

// What each call of CUDA or HIP does, by its name.
// Ownership: borrows `dictionary`.
// Threads: one at a time.
class CallRoles {
 public:
  explicit CallRoles(const Dictionary& dictionary) : dictionary_(dictionary) {}

  CallRole Of(const Record& call);

 private:
  const Dictionary& dictionary_;
  std::vector<CallRole> roles_;  // By name.
};

}  // namespace gpurec::imports
