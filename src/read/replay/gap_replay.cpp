#include "read/replay/gap_replay.h"

#include <algorithm>
#include <utility>

namespace gpurec::model {

using event::GapKind;

void GapReplay::Add(const event::Gap& gap) {
  if (gap.end == Time()) {
    open_ = gap;
    return;
  }
  if (open_ && open_->start == gap.start) open_.reset();
  AddRow(context_.Shifted(gap.start), context_.Shifted(gap.end), gap.kind);
}

void GapReplay::NoteUnsampled(Time launched) {
  if (!known_until_) known_until_ = launched;
  last_unsampled_launch_ = std::max(last_unsampled_launch_, launched);
}

void GapReplay::NoteSampled(const event::Launch& launch, Time began, Time ended) {
  const Time known = known_until_.value_or(began);
  if (launch.sample > sample_ + 1) AddRow(known, began, GapKind::kUnsampled);
  known_until_ = std::max(known, ended);
  sample_ = std::max(sample_, launch.sample);
  last_sampled_launch_ = std::max(last_sampled_launch_, context_.Shifted(launch.time));
}

void GapReplay::Finish(Time end) {
  if (const auto open = std::exchange(open_, std::nullopt)) {
    AddRow(context_.Shifted(open->start), end, open->kind);
  }
  if (known_until_ && std::exchange(last_unsampled_launch_, {}) > last_sampled_launch_) {
    AddRow(*known_until_, end, GapKind::kUnsampled);
  }
}

void GapReplay::AddRow(Time start, Time end, GapKind kind) const {
  if (end <= start) return;
  context_.builder().Add(
      Gap{.process = &context_.process(), .start = start, .end = end, .kind = kind});
}

}  // namespace gpurec::model
