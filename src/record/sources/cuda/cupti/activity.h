#pragma once

#include <map>
#include <vector>

#include "record/sources/common/name_cache.h"
#include "record/sources/common/result.h"
#include "record/sources/cuda/cupti/buffers.h"
#include "record/sources/cuda/cupti/library.h"
#include "record/sources/cuda/cupti/records.h"
#include "record/sources/cuda/devices.h"
#include "record/sources/cuda/graphs.h"
#include "record/sources/cuda/launch_status.h"

namespace gpurec::cuda {

// Turns CUPTI's activity records into results.
// Ownership: borrows all its arguments.
// Threads: one, which is not the program's.
class Activity {
 public:
  Activity(const Cupti& cupti, recorder::Recorder& recorder, Devices& devices, Buffers& buffers,
           Graphs& graphs, LaunchStatus& launches)
      : cupti_(cupti),
        recorder_(recorder),
        devices_(devices),
        buffers_(buffers),
        graphs_(graphs),
        launches_(launches) {}

  // Reports the work that has ended. May throw std::bad_alloc.
  void Harvest();

  // Reports the rest as unfinished. CUPTI never times such work afterwards, so this is for exit.
  void HarvestAtExit();

  // Forgets that results have stopped coming, for a new subscription.
  void Restart();

 private:
  enum class Pass : uint8_t {
    kReturned,  // CUPTI is done with the buffer.
    kPeek,      // CUPTI still holds it: stop at the first record with no end.
    kUnblock,   // Forced in mid-run. Work with no times is left to its launch, as lost or stuck.
    kExit,      // Forced. Work with no times is reported.
  };

  void Force(Pass pass);
  // Which of our buffers CUPTI had in a round. It asked for the new ones since the last.
  enum class Loans : uint8_t { kNone, kOnlyOld, kNew };

  Loans ReadBuffers(Pass returned);
  void ReadBuffer(Buffers::Buffer& buffer, size_t size, Pass pass);
  bool ReadRecord(const CUpti_Activity& record, Pass pass);
  template <class Record>
  bool Report(const Record& record, Pass pass);
  bool ReportMigration(const MigrationRecord& record, Pass pass);
  bool CanBeTrue(Time start, Time end) const;
  event::Kernel Describe(const KernelRecord& record);
  event::Transfer Describe(const FillRecord& record);
  template <class Copy>
  event::Transfer Describe(const Copy& record);
  bool IsOverdue();
  void TakeTheRest();
  void ReportLeftovers();
  void WatchLeak(bool in_graph);
  void NoteTakeover();
  void LoseWhatIsDue();

  const Cupti& cupti_;
  recorder::Recorder& recorder_;
  Devices& devices_;
  Buffers& buffers_;
  Graphs& graphs_;
  LaunchStatus& launches_;
  sources::NameCache names_;
  bool ever_lent_ = false;
  std::optional<uint64_t> kernels_after_graph_;  // Those in no graph, since the first that was.
  int64_t due_ = 0;  // Results that launches have promised, less those that came.
  int silent_rounds_ = 0;
  int blocked_rounds_ = 0;
  int overdue_rounds_ = 0;
  uint32_t latest_read_ = 0;                           // A correlation id.
  std::vector<sources::Result> leftovers_;             // At exit: records with no times,
  std::map<event::StreamId, event::LaunchId> latest_;  // and the last that had them.
};

}  // namespace gpurec::cuda
