#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/summary/summary.h"

// Leaves out the rows that were not asked for.
namespace gpurec::analysis {

// Both ends are in it.
struct Range {
  uint64_t first = 0;
  uint64_t last = 0;
};

// Reads "3", "2-5" or "7-".
std::optional<Range> ParseRange(std::string_view text);

// The end is not in it.
struct Window {
  Time start = Time::min();
  Time end = Time::max();

  // A stretch with no length counts as an instant.
  bool Overlaps(Time from, Time to) const { return from < end && (to > start || from >= start); }
};

// When some steps ran on the device, and when their work was launched.
struct StepWindow {
  Window device;
  Window host;
  std::vector<StepLimit> limits;  // Only of steps that were found from a sequence.
};

// What a part of a job must know of the whole, to be narrowed as it would be in one reading.
struct JobClock {
  struct Offset {
    std::string path;  // Of a run.
    Duration offset{};
  };

  // With `align` it has offsets. Throws Error if there is nothing to align by.
  static JobClock Of(const model::Catalog& catalog, const Ranks& compared, bool align);

  std::optional<Duration> epoch;
  Time start;
  std::vector<Offset> offsets;
};

struct Selection {
  std::optional<JobClock> job;   // Of the whole, if these traces are only a part.
  std::optional<Duration> from;  // These two count from the start of the traces.
  std::optional<Duration> to;
  std::vector<Range> ranks;  // These three are empty for all.
  std::vector<Range> devices;
  std::string name;  // Part of the names of the GPU operations to keep, in lower case.

  // By the ids of the process and the device, where 0 stands for any that is not listed.
  std::map<std::pair<model::Id, model::Id>, StepWindow> steps;
  uint64_t first_step = 1;

  // What to add to the times of a run, and to the samples of a device, by their ids.
  std::map<model::Id, Duration> run_offsets;
  std::map<model::Id, Duration> device_offsets;

  bool Has(const model::Process* process) const;
  bool Has(const model::Device* device) const;

  // Only if there are `steps`. Either may be null.
  const StepWindow& StepsOf(const model::Process* process, const model::Device* device) const;

  // Takes the offsets at which the ranks' collectives end together.
  void Align(const Ranks& compared);

  // The same for a part, from the offsets of its job.
  void AlignWithJob(const JobClock& clock, const Summary& summary);

  // Adds those steps of a summary that kept them all. Throws Error if a whole has none of them.
  void ChooseSteps(const Summary& summary, Range numbers);
};

// Hands on the rows that overlap the selection, uncut, with their offsets added. The small tables
// are left as they are. Ownership: borrows `next`.
class Narrower final : public model::Consumer {
 public:
  Narrower(Selection selection, model::Consumer& next);

  // Must be called before the first row. Borrows `catalog`, which may still be empty.
  void Open(const model::Catalog& catalog) { catalog_ = &catalog; }

  const Selection& selection() const { return selection_; }

  void OnRows(model::Batch batch) override;
  void OnSettled(Time time) override;
  bool MayRunAside() const override { return next_.MayRunAside(); }

 private:
  struct Place;

  template <class Row>
  void Shift(Row& row) const;
  template <class Row>
  void HandOn(model::Rows<Row> rows);
  bool Keeps(const Place& place) const;
  bool KeepsName(const model::Name* name);

  Selection selection_;
  model::Consumer& next_;
  const model::Catalog* catalog_ = nullptr;
  Window window_;
  Duration least_offset_{};
  std::vector<std::optional<bool>> name_matches_;  // By name.
};

}  // namespace gpurec::analysis
