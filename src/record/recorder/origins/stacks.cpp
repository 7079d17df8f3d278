#include "record/recorder/origins/stacks.h"

#include <algorithm>
#include <ranges>

#include "base/file.h"
#include "record/recorder/guest.h"
#include "record/recorder/loaded.h"
#include "record/recorder/process_recorder.h"

namespace gpurec::recorder {
namespace {

using event::PathId;
using event::SiteId;
using event::SiteKind;

// For a frame that is left out.
constexpr SiteId kHidden{UINT32_MAX};

SiteId AddFrame(const std::optional<Interpreter::Line>& line, SiteKind kind) {
  return line ? ProcessRecorder::Get().AddSite(SiteOf(*line, kind)) : kHidden;
}

}  // namespace

std::optional<Interpreter::Line> Locate(uintptr_t address) {
  const std::optional<LoadedObject> object = LoadedObject::Holding(address);
  if (!object || address - object->base() > UINT32_MAX) return std::nullopt;
  std::string path = object->Path();
  const std::string name = BaseName(path);
  // The driver's frames would say only what the call's name does, in place of who made the call.
  for (const char* hidden : {"libgpurec", "libcupti", "libcuda.so", "librocprofiler-"}) {
    if (name.starts_with(hidden)) return std::nullopt;
  }
  return Interpreter::Line{.file = std::move(path),
                           .number = static_cast<uint32_t>(address - object->base())};
}

PathId Stacks::Extend(PathId outer, SiteId site) {
  const uint64_t key =
      Mix(uint64_t{static_cast<uint32_t>(outer)} << 32, static_cast<uint32_t>(site));
  return paths_.Find(key, [&] { return ProcessRecorder::Get().AddPath(outer, site); });
}

// `frames` go from the innermost outwards. `seed` changes when they may come to mean other code.
template <class Frame, class Describe>
[[gnu::noinline]] PathId Stacks::Intern(PathId outer, std::span<Frame> frames, uint64_t seed,
                                        Describe describe) {
  PathId path = outer;
  if (frames.size() > kMaxDepth) {
    frames = frames.first(kMaxDepth);
    path = Extend(path, ProcessRecorder::Get().AddSite(
                            {.function = "(frames past a depth of 256)", .kind = SiteKind::kCut}));
  }
  for (const Frame& frame : frames | std::views::reverse) {
    const SiteId site = sites_.Find(KeyOf(seed, frame), [&] { return describe(frame); });
    if (site == kHidden) continue;
    path = site != SiteId::kNone ? Extend(path, site) : PathId::kNone;
    if (path == PathId::kNone) break;  // The ring is full. No stack is better than a wrong one.
  }
  return path;
}

PathId Stacks::AddInterpretedFrames(PathId outer, const Interpreter& interpreter) {
  const uint64_t seed = Mix(0, Interpreter::epoch.load());
  const std::optional<uint64_t> key =
      interpreter.Fingerprint(Mix(seed, static_cast<uint32_t>(outer)), frames_.size(), trail_);
  if (!key) return outer;
  const auto describe = [&](const Interpreter::Frame& frame) {
    return AddFrame(interpreter.Describe(frame), SiteKind::kFrame);
  };
  return stacks_.Find(*key, [&] {
    const KeepErrno keep_errno;
    const std::span frames = std::span(frames_).first(interpreter.Walk(frames_));
    return AddModule(Intern(outer, frames, seed, describe), interpreter);
  });
}

// The innermost is a leaf, so that the layers of a model share all their frames. The others are
// only defined, which gives the reader their classes.
[[gnu::noinline]] PathId Stacks::AddModule(PathId stack, const Interpreter& interpreter) {
  std::optional<SiteId> site;
  for (const Interpreter::Module& module : interpreter.CalledModules()) {
    site = ProcessRecorder::Get().AddSite({.name = module.path,
                                           .function = module.type,
                                           .detail = module.model,
                                           .kind = SiteKind::kModule});
  }
  if (!site || stack == PathId::kNone) return stack;
  return site != SiteId::kNone ? Extend(stack, *site) : PathId::kNone;
}

PathId Stacks::AddNativeFrames(PathId outer, const Interpreter* interpreter) {
  if (!unwinder_) unwinder_.emplace();
  const bool interpreted = interpreter != nullptr && outer != PathId::kNone;
  if (interpreted && !interpreter_binary_) {
    interpreter_binary_ =
        LoadedObject::Holding(reinterpret_cast<uintptr_t>(interpreter->address()));
  }
  const LoadedObject* stop = interpreted && interpreter_binary_ ? &*interpreter_binary_ : nullptr;
  const uint64_t epoch = ~LoadedObject::CountChanges().unloads;
  const std::optional<size_t> count = unwinder_->WalkQuickly(calls_, stop, epoch);
  const std::span calls =
      std::span(calls_).first(count ? *count : Unwinder::WalkFully(calls_, stop));

  const uint64_t seed = Mix(0, epoch);
  uint64_t key = Mix(seed, static_cast<uint32_t>(outer));
  for (const uintptr_t call : calls) key = KeyOf(key, call);
  return stacks_.Find(key, [&] {
    const KeepErrno keep_errno;
    return Intern(outer, calls, seed,
                  [](uintptr_t call) { return AddFrame(Locate(call), SiteKind::kAddress); });
  });
}

}  // namespace gpurec::recorder
