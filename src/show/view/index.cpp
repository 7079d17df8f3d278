#include "show/view/index.h"

#include <algorithm>

#include "analysis/timeline/busy.h"

namespace gpurec::view {

template <class List>
List& Index::Open(ByTrack<List>& lists, uint32_t track) {
  if (track >= lists.size()) lists.resize(track + 1);
  std::optional<List>& list = lists[track];
  return list ? *list : list.emplace(file_);
}

void Index::OnSlice(const model::Slice& slice) {
  const auto touches = [&](Window window) { return window.Touches(slice.start, slice.end); };
  if (!wanted_.empty() && std::ranges::none_of(wanted_, touches)) return;

  const uint32_t subject = subjects_.Intern(slice.subject);
  if (subject == looks_by_subject_.size()) looks_by_subject_.push_back(InternLook(slice.subject));
  Look& look = looks_[LookOf(subject)];
  ++look.count;
  Accumulate(look.total, slice.end - slice.start);

  const bool has_launch = slice.op != 0 && slice.call != 0;
  Open(slices_, slice.track)
      .Add({.start = slice.start,
            .end = slice.end,
            .launched = has_launch ? std::optional(slice.launched) : std::nullopt,
            .subject = subject});
  Widen(slice.start, slice.end);
}

void Index::OnPoint(uint32_t track, Time time, double value) {
  // A window needs the value with which it starts, however old that is.
  const auto is_over = [&](Window window) { return window.to < time; };
  if (!wanted_.empty() && std::ranges::all_of(wanted_, is_over)) return;
  Open(points_, track).Add(time, value);
  if (tracks()[track].process != nullptr) Widen(time, time);
}

uint32_t Index::InternLook(const model::Subject& subject) {
  const auto [entry, fresh] = look_numbers_.try_emplace({subject.name, subject.kind, subject.state},
                                                        static_cast<uint32_t>(looks_.size()));
  if (fresh) {
    const bool is_comm = subject.kind == model::SliceKind::kKernel &&
                         analysis::ClassOfKernel(subject.name) == analysis::WorkClass::kComm;
    looks_.push_back({subject.name, is_comm ? "comm" : ToString(subject.kind), subject.state});
  }
  return entry->second;
}

void Index::Widen(Time start, Time end) {
  ++size_;
  const Window before = extent_.value_or(Window{start, end});
  extent_ = {std::min(before.from, start), std::max(before.to, end)};
}

}  // namespace gpurec::view
