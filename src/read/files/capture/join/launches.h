#pragma once

#include <optional>
#include <vector>

#include "read/files/capture/capture.h"
#include "read/files/capture/join/call_roles.h"
#include "read/files/capture/join/missing_kernels.h"
#include "read/files/capture/join/overlong.h"
#include "read/files/capture/join/owners.h"

namespace gpurec::imports {

// Joins calls to their operations, and leaves both in `capture.by_time`.
// Ownership: borrows its arguments.
// Threads: one at a time.
class Launches {
 public:
  Launches(Capture& capture, const Timebase& timebase, const Owners& owners)
      : capture_(capture), timebase_(timebase), owners_(owners) {}

  // Records come by id; calls first, in order of time.
  void Take(const Record& record);
  void Finish();

  // The longest that an operation was held back, to come after its call.
  Duration longest_delay() const { return Duration(longest_delay_); }

 private:
  void Flush();
  void TakeCall(Record call);
  void TakeOp(Record op);
  void AddOp(Record op, Record* call);
  void AddCall(Record call);

  Record* CallOf(Record& work);
  Record* CallBefore(Stamp time);
  Record* CallBefore(Stamp time, ProcessId process);
  ThreadId OnlyOwnerInTime(const Record& op);

  bool HasValidTimes(const Record& op, const Record* call) const;
  bool RunsInOrder(const Record& op, const Record* call) const;
  bool MayFollowUnheld(Stamp time) const { return unheld_from_ && time >= *unheld_from_; }
  ProcessId ProcessOf(const Record& record) const { return capture_[record.thread].process; }

  Capture& capture_;
  const Timebase& timebase_;
  const Owners& owners_;
  CallRoles roles_{capture_.dictionary};
  MissingKernels missing_{capture_, roles_};
  Overlong overlong_{capture_};
  uint64_t launches_ = 0;
  int64_t longest_delay_ = 0;

  // Of the current id.
  uint64_t id_ = 0;
  std::vector<Record> calls_;
  std::vector<Record> whole_graphs_;  // Until it is known whether their nodes are there too.
  std::optional<Stamp> unheld_from_;  // When the first call began for which `calls_` had no room.
  bool shared_ = false;               // The calls are of several processes,
  bool in_doubt_ = false;             // and some work may be that of any of them.
  bool has_nodes_with_no_call_ = false;
};

}  // namespace gpurec::imports
