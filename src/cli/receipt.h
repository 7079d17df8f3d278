#pragma once

#include <memory>
#include <set>
#include <string>

#include "record/launch/recording.h"

namespace gpurec::cli {

// Tells the user about a recording. It reads the trace as that is written, so that notes are told
// while the user can still act on them, and the end of a run of any length has only a second left
// to sum up. Nothing here throws: the program's exit code must stand.
//
// It shares the job's memory, so it stays under 64 MiB. What grows with a run is summed up, or kept
// within an allowance. If what is going on at one time still does not fit, it stops and says so.
// Ownership: borrows `recording`.
class Receipt {
 public:
  Receipt(const launch::Recording& recording, std::optional<Duration> hang_after);
  Receipt(const Receipt&) = delete;
  Receipt& operator=(const Receipt&) = delete;
  ~Receipt();

  // Reads for a moment. False while there is more to read.
  bool Update();

  void Conclude();

 private:
  struct Reading;

  bool Follow(Duration time, Duration cpu_time);
  void SumUp();
  void GiveUp();
  void WatchForHang();
  void SayPostmortem(Time now);
  void SayNotes();
  void SayHeadline();
  void SayVerdict();
  bool SayTrouble();
  void SayWhatIsLeftOut();
  void SayOnce(const std::string& text);

  const launch::Recording& recording_;
  std::optional<Duration> hang_after_;
  std::unique_ptr<Reading> reading_;
  std::set<std::string> said_;
  bool gave_up_ = false;
  bool wants_postmortem_ = false;
};

}  // namespace gpurec::cli
