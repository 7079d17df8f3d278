#include "record/sources/nccl/communicator.h"

#include <algorithm>
#include <numeric>

#include "base/hash.h"
#include "base/process.h"

namespace gpurec::nccl {
namespace {

using event::Collective;
using event::CommFunction;

// No other annotations have this one, as theirs are odd or are addresses.
constexpr recorder::Annotations::Nest kNest = 4;

event::Maybe RankOrUnknown(int rank) {
  return rank >= 0 ? event::ToMaybe(rank) : event::Maybe::kUnknown;
}

}  // namespace

Communicator::Communicator(recorder::Recorder& recorder, uint64_t hash, int size, int member)
    : recorder_(recorder),
      blank_{.time = recorder.clock().Now(),
             .group = hash,
             .group_size = static_cast<uint32_t>(std::max(size, 0)),
             .member = RankOrUnknown(member),
             .stage = Stage::kStanding},
      hands_over_late_(EnvironmentValue("CUDA_LAUNCH_BLOCKING") == "1") {
  if (hash != 0) recorder_.Report(blank_);
}

Collective Communicator::Describe(const Call& call) const {
  Collective collective = blank_;
  collective.function = call.function;
  collective.datatype = call.datatype;
  collective.bytes = call.bytes.value_or(0);
  if (!call.bytes) collective.flags |= Collective::kUnsized;
  if (call.function == CommFunction::kReduceScatter) collective.flags |= Collective::kShare;
  if (event::MayEndEarly(call.function)) collective.peer = RankOrUnknown(call.peer);
  return collective;
}

std::atomic<uint64_t>& Communicator::SequenceOf(const Collective& collective) {
  return event::IsMessage(collective.function) ? messages_[collective.lane()] : collectives_;
}

void Communicator::Report(Collective& collective, Stage stage) {
  collective.stage = stage;
  if (recorder_.Admits()) recorder_.Report(collective);
}

void Communicator::Capture(Collective collective) {
  collective.origin = blank_.origin;
  collective.stage = Stage::kLaunching;
  recorder_.Capture(collective, SequenceOf(collective));
}

// A stack would double what a call costs, and its launch mostly has one. But it is a new kind of
// call that hangs before its launch, or that differs from the other members'.
bool Communicator::IsNew(const Call& call) {
  const uint64_t kind = ((call.bytes.value_or(0) << 8) | static_cast<uint8_t>(call.function)) + 1;
  return std::exchange(kinds_[(kind * kGoldenRatio) >> (64 - kKindBits)], kind) != kind;
}

void Communicator::OnCall(const Call& call, uint64_t batch, bool captured) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(batch_, batch) != batch) {
    EndBatch();
    captured_ = captured;
    blank_.time = recorder_.clock().Now();
    hands_over_late_ |= captured;
    blank_.origin = IsNew(call) && recorder_.IsAdmitting() ? recorder_.Here() : event::Origin();
  }
  const bool is_message = event::IsMessage(call.function);
  if (is_message && (first_message_ || captured_)) return;
  Collective& collective =
      is_message ? first_message_.emplace(Describe(call)) : unplaced_.emplace_back(Describe(call));
  if (captured_) return;
  collective.sequence = ++SequenceOf(collective);
  Report(collective, Stage::kCalled);
}

// The hand-over tells which of a large batch's kernels has which call. Where it may be late, all
// are laid to the first.
bool Communicator::OnLaunch() {
  const std::scoped_lock lock(mutex_);
  if (captured_) {
    recorder::Annotations& annotations = recorder_.annotations();
    annotations.Push(annotations.Site("ncclLaunchKernel", "NCCL"), kNest);
    blank_.origin = recorder_.Here();
    blank_.origin.flags |= event::Origin::kCaptured;
    for (const Collective& collective : std::exchange(unplaced_, {})) Capture(collective);
    return true;
  }
  WithdrawFirstMessage();
  if (hands_over_late_) ReportUnplaced(Stage::kLaunching);
  return false;
}

void Communicator::OnCaptured() noexcept { recorder_.annotations().Pop(kNest); }

void Communicator::OnHandOver(const Call& call, bool at_once) {
  const std::scoped_lock lock(mutex_);
  hands_over_late_ |= !at_once;
  Collective collective = Describe(call);
  if (!event::IsMessage(call.function)) {
    const auto placed = std::ranges::find_if(unplaced_, [&](const Collective& each) {
      return each.function == collective.function && each.bytes == collective.bytes;
    });
    if (!at_once || placed == unplaced_.end()) return;
    Report(*placed, Stage::kLaunched);
    unplaced_.erase(placed);
  } else if (at_once && captured_) {
    Capture(collective);
  } else {
    if (!at_once) {
      collective.time = recorder_.clock().Now();
      collective.origin = {};
    }
    collective.sequence = ++SequenceOf(collective);
    Report(collective, at_once ? Stage::kLaunched : Stage::kAlone);
  }
}

void Communicator::WithdrawFirstMessage() {
  if (first_message_) Report(*first_message_, Stage::kWithdrawn);
  first_message_.reset();
}

void Communicator::ReportUnplaced(Stage stage) {
  for (Collective& collective : unplaced_) Report(collective, stage);
  unplaced_.clear();
}

// What NCCL does with copy engines, or between a member and itself, has no launch.
void Communicator::EndBatch() {
  WithdrawFirstMessage();
  if (captured_) unplaced_.clear();
  ReportUnplaced(Stage::kAlone);
}

void Communicator::OnEnd() {
  const std::scoped_lock lock(mutex_);
  EndBatch();
}

// NCCL's own counts leave out what is in graphs, which not every member is told of alike.
void Communicator::OnLaunched(uint64_t hash, int member, const Call& call, uint64_t nth) {
  const std::scoped_lock lock(mutex_);
  if (blank_.group == 0) {
    blank_.group = hash;
    blank_.member = RankOrUnknown(member);
  }
  blank_.time = recorder_.clock().Now();
  Collective collective = Describe(call);
  if (event::IsMessage(call.function)) {
    collective.sequence = ++SequenceOf(collective);
  } else {
    by_function_.at(static_cast<size_t>(call.function)) = nth + 1;
    collective.sequence = std::reduce(by_function_.begin(), by_function_.end());
  }
  Report(collective, Stage::kLaunched);
}

}  // namespace gpurec::nccl
