#include "read/files/capture/join/overlong.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "read/model/names.h"

namespace gpurec::imports {
namespace {

constexpr uint64_t kTooManyOutlasted = 8;

// What is released early for these can only leave a false time unproven.
constexpr size_t kMaxOpenOnStream = 16;
constexpr size_t kMaxStreamsOpen = 4096;

constexpr size_t kNameInNote = 60;

}  // namespace

void Overlong::Pass(const Keyed& op, uint64_t id) {
  const Record& next = op.record;
  if (streams_.size() > kMaxStreamsOpen) ReleaseAll();
  std::vector<Open>& stream =
      streams_[{capture_[next.thread].process, next.track, next.device, next.stream}];
  const bool computes = next.op == event::OpKind::kKernel || next.op == event::OpKind::kGraph;
  size_t kept = 0;
  for (Open& open : stream) {
    const Record& earlier = open.op.record;
    if (next.start >= earlier.end) {
      Release(open);
      continue;
    }
    if (next.start > earlier.start) {
      open.next_start = std::min(open.next_start, next.start);
      // The nodes of one graph, and the kernels that a kernel launches, may run side by side.
      if (computes && next.end <= earlier.end && (id == 0 || id != open.id)) ++open.outlasted;
    }
    stream[kept++] = open;
  }
  stream.resize(kept);
  if (kept == kMaxOpenOnStream) {
    const auto least = std::ranges::min_element(stream, {}, &Open::outlasted);
    Release(*least);
    stream.erase(least);
  }
  stream.push_back({.op = op, .id = id});
}

void Overlong::Finish() {
  ReleaseAll();
  if (clipped_ == 0) return;
  const Record& op = worst_.op.record;
  const std::string name =
      ValidUtf8(model::Demangle(capture_.dictionary[event::NameId{op.subject}]));
  std::string note = fmt::format(
      "{} runs past {} of its stream, so its duration of {} cannot be true; it was clipped to {}, "
      "where the next begins",
      name.empty() ? model::kNoName : model::ShortName(name, kNameInNote),
      Counted(worst_.outlasted, "later kernel"), FormatDuration(Duration(op.end - op.start)),
      FormatDuration(Duration(worst_.next_start - op.start)));
  if (clipped_ > 1)
    note += fmt::format("; so too for {}", Counted(clipped_ - 1, "other operation"));
  capture_.remarks.Say(Harm::kLeftOut, note);
}

void Overlong::Release(Open& open) {
  Record& op = open.op.record;
  if (open.outlasted >= kTooManyOutlasted) {
    ++clipped_;
    if (open.outlasted > worst_.outlasted) worst_ = open;
    op.end = open.next_start;
  }
  capture_.by_time.Add(open.op);
}

void Overlong::ReleaseAll() {
  for (auto& [key, stream] : streams_) {
    for (Open& open : stream) Release(open);
  }
  streams_.clear();
}

}  // namespace gpurec::imports
