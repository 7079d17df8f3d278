#include "record/recorder/origins/origins.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "record/recorder/process_recorder.h"

namespace gpurec::recorder {
namespace {

using event::Origin;
using event::PathId;

constinit std::string_view worker_prefix;
constinit std::atomic<bool> someone_waits = false;
constinit std::atomic<bool> workers_have_names = false;
constinit std::atomic<Origins::ForwardFinder> forward_finder = nullptr;

// The threads that wait for workers, each with where it is.
class Waiters {
 public:
  static Waiters& Get() {
    static Waiters* const waiters = [] {
      pthread_atfork(nullptr, nullptr, [] {
        new (&Get()) Waiters();
        someone_waits = false;
      });
      return new Waiters();
    }();
    return *waiters;
  }

  void Set(const void* thread, std::optional<Origin> origin) {
    const std::scoped_lock lock(mutex_);
    if (origin) {
      origins_[thread] = *origin;
    } else {
      origins_.erase(thread);
    }
    someone_waits.store(!origins_.empty(), std::memory_order_relaxed);
  }

  // Every launch asks, so it is a single load.
  static bool any() { return someone_waits.load(std::memory_order_relaxed); }

  // With several, nothing tells whose work a worker is doing.
  std::optional<Origin> Only() {
    const std::scoped_lock lock(mutex_);
    return origins_.size() == 1 ? std::optional(origins_.begin()->second) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<const void*, Origin> origins_;
};

}  // namespace

Origin Origins::Here(std::span<OpenZone> zones) {
  const ProcessRecorder& recorder = ProcessRecorder::Get();
  const Interpreter* interpreter = recorder.interpreter();
  Origin origin = Waiters::any() ? Inherited(interpreter) : Origin();
  // The frames of the thread that waits would only say so.
  if (interpreter != nullptr && (!waiting_ || origin.flags == 0))
    origin.stack = stacks_.AddInterpretedFrames(origin.stack, *interpreter);
  if (origin.stack == forward_ && forward_ != PathId::kNone) origin.flags |= Origin::kForward;
  const ring::Stacks wanted = recorder.settings().stacks;
  if (wanted == ring::Stacks::kNative ||
      (wanted == ring::Stacks::kAuto && origin.stack == PathId::kNone &&
       !recorder.refused_interpreter() && !IsNamedWorker())) {
    origin.stack = stacks_.AddNativeFrames(origin.stack, interpreter);
  }
  if (!zones.empty()) {
    AddZones(origin, zones);
  } else if (!ranges_.empty()) {
    AddRange(origin);
  }
  return origin;
}

// While some thread waits for a backward pass.
Origin Origins::Inherited(const Interpreter* interpreter) {
  Origin origin;
  if (!waiting_) {
    if (!IsWorker(interpreter)) return origin;
    presence.part.store(Presence::Part::kWorks, std::memory_order_relaxed);
    origin = Waiters::Get().Only().value_or(Origin());
    origin.flags = origin != Origin() ? Origin::kInherited : 0;
  }
  const ForwardFinder find = forward_finder.load(std::memory_order_acquire);
  if (const PathId forward = find != nullptr ? find() : PathId::kNone; forward != PathId::kNone) {
    origin.stack = forward;
    origin.flags = Origin::kInherited | Origin::kBackward;
  }
  return origin;
}

void Origins::SetForwardFinder(ForwardFinder finder) { forward_finder = finder; }

PathId Origins::NoteForward() {
  const Interpreter* interpreter = ProcessRecorder::Get().interpreter();
  if (interpreter == nullptr) return PathId::kNone;
  const PathId outer = Waiters::any() && !waiting_ ? Inherited(interpreter).stack : PathId::kNone;
  return forward_ = stacks_.AddInterpretedFrames(outer, *interpreter);
}

bool Origins::AnyWaits() { return Waiters::any(); }

void Origins::NameWorkers(std::string_view prefix) { worker_prefix = prefix; }

bool Origins::IsNamedWorker() {
  if (!named_worker_) {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    named_worker_ =
        !worker_prefix.empty() && std::string_view(name.data()).starts_with(worker_prefix);
    if (*named_worker_) workers_have_names = true;
  }
  return *named_worker_;
}

// Where workers have no names, they are known only by having no interpreted frames.
bool Origins::IsWorker(const Interpreter* interpreter) {
  if (IsNamedWorker()) return true;
  if (workers_have_names.load(std::memory_order_relaxed)) return false;
  if (!began_natively_) {
    std::array<Interpreter::Frame, 1> innermost;
    began_natively_ = interpreter != nullptr && interpreter->Walk(innermost) == 0;
  }
  return *began_natively_;
}

void Origins::AddZones(Origin& origin, std::span<OpenZone> zones) {
  const bool same_outer = std::exchange(outer_zones_, origin.zones) == origin.zones;
  size_t known = same_outer ? zones.size() : 0;
  while (known > 0 && zones[known - 1].path == PathId::kNone) --known;
  if (known > 0) origin.zones = zones[known - 1].path;
  for (OpenZone& zone : zones.subspan(known)) {
    if (!zone.over()) origin.zones = stacks_.Extend(origin.zones, zone.site);
    zone.path = origin.zones;
  }
  origin.zone = zones.back().id;
}

void Origins::AddRange(Origin& origin) {
  while (!ranges_.empty() && !ProcessRecorder::Get().IsOpen(ranges_.back().id)) ranges_.pop_back();
  if (ranges_.empty()) return;
  origin.zone = ranges_.back().id;
  origin.zones = stacks_.Extend(origin.zones, ranges_.back().site);
}

void Origins::NoteRange(event::ZoneId id, event::SiteId site) {
  constexpr size_t kMaxRanges = 256;
  if (ranges_.size() == kMaxRanges) {
    std::erase_if(ranges_,
                  [](const OpenZone& range) { return !ProcessRecorder::Get().IsOpen(range.id); });
    if (ranges_.size() > kMaxRanges / 2)
      ranges_.erase(ranges_.begin(), ranges_.end() - kMaxRanges / 2);
  }
  ranges_.push_back({.id = id, .site = site});
}

void Origins::BeginWait(std::span<OpenZone> zones) {
  // A worker that starts a backward pass inside another still works for the first waiter.
  if (Waiters::any() && !waiting_ && IsWorker(ProcessRecorder::Get().interpreter())) return;
  waiting_ = true;
  Waiters::Get().Set(this, Here(zones));
  presence.part.store(Presence::Part::kWaits, std::memory_order_relaxed);
}

void Origins::EndWait() noexcept {
  if (!std::exchange(waiting_, false)) return;
  Waiters::Get().Set(this, std::nullopt);
  presence.part.store(Presence::Part::kNone, std::memory_order_relaxed);
  presence.EndCall(ProcessRecorder::Get().clock().Now());
}

}  // namespace gpurec::recorder
