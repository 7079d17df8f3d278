#include "recorder/stacks.h"

#include <unwind.h>

#include <bit>
#include <ranges>

#include "base/file.h"
#include "recorder/loaded.h"
#include "recorder/process_recorder.h"

namespace gpurec::recorder {
namespace {

using event::PathId;
using event::SiteId;
using event::SiteKind;

// For a frame that is left out.
constexpr SiteId kHidden{UINT32_MAX};

struct NativeWalk {
  std::span<RawFrame> frames;
  const LoadedObject* interpreter;
  size_t count = 0;
};

_Unwind_Reason_Code TakeFrame(_Unwind_Context* context, void* argument) {
  NativeWalk& walk = *static_cast<NativeWalk*>(argument);
  int exact = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &exact);
  if (address == 0 || (walk.interpreter != nullptr && walk.interpreter->Holds(address))) {
    return _URC_END_OF_STACK;
  }
  // A return address may belong to the line after the call.
  walk.frames[walk.count++] = {.instruction = address - uintptr_t{exact == 0}};
  return walk.count < walk.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

SiteId DescribeAddress(uintptr_t address) {
  const std::optional<LoadedObject> object = LoadedObject::Holding(address);
  if (!object || address - object->base() > UINT32_MAX) return kHidden;
  const std::string path = object->Path();
  const std::string name = BaseName(path);
  if (name.starts_with("libgpurec") || name.starts_with("libcupti")) return kHidden;
  return ProcessRecorder::Get().AddFoundSite(
      {.file = path,
       .line = static_cast<uint32_t>(address - object->base()),
       .kind = SiteKind::kAddress});
}

}  // namespace

PathId Stacks::Extend(PathId outer, SiteId site) {
  const uint64_t key =
      Mix(uint64_t{static_cast<uint32_t>(outer)} << 32, static_cast<uint32_t>(site));
  return paths_.Find(key, [&] { return ProcessRecorder::Get().AddPath(outer, site); });
}

// `epoch` advances when the same addresses may come to mean other code.
template <class Describe>
PathId Stacks::Intern(PathId outer, size_t count, uint64_t epoch, Describe describe) {
  if (count == 0) return outer;
  const std::span frames = std::span(frames_).first(count);
  const auto word_of = [](const RawFrame& frame) {
    return reinterpret_cast<uintptr_t>(frame.code) ^ std::rotl(uint64_t{frame.instruction}, 44);
  };
  const uint64_t seed = Mix(0, epoch);
  uint64_t key = Mix(seed, static_cast<uint32_t>(outer));
  for (const RawFrame& frame : frames) key = Mix(key, word_of(frame));

  return stacks_.Find(key, [&] {
    PathId path = outer;
    if (count > kMaxDepth) {
      path =
          Extend(path, ProcessRecorder::Get().AddSite(
                           {.function = "(frames past a depth of 256)", .kind = SiteKind::kCut}));
    }
    for (const RawFrame& frame : frames.first(std::min(count, kMaxDepth)) | std::views::reverse) {
      const SiteId site = sites_.Find(Mix(seed, word_of(frame)), [&] { return describe(frame); });
      if (site == kHidden) continue;
      path = site != SiteId::kNone ? Extend(path, site) : PathId::kNone;
      if (path == PathId::kNone) break;  // The ring is full. No stack is better than a wrong one.
    }
    return path;
  });
}

PathId Stacks::AddPythonFrames(PathId outer, const Python& python) {
  const uint64_t epoch = Python::Epoch();
  return Intern(outer, python.Walk(frames_), epoch, [&](const RawFrame& frame) {
    const Python::Line line = python.Describe(frame);
    return ProcessRecorder::Get().AddFoundSite({.function = line.function,
                                                .file = line.file,
                                                .line = line.number,
                                                .kind = SiteKind::kFrame});
  });
}

PathId Stacks::AddNativeFrames(PathId outer, const Python* python) {
  std::optional<LoadedObject> interpreter;
  if (python != nullptr && outer != PathId::kNone) {
    interpreter = LoadedObject::Holding(reinterpret_cast<uintptr_t>(python->address()));
  }
  NativeWalk walk{.frames = frames_, .interpreter = interpreter ? &*interpreter : nullptr};
  _Unwind_Backtrace(TakeFrame, &walk);
  return Intern(outer, walk.count, ~LoadedObject::CountChanges().unloads,
                [](const RawFrame& frame) { return DescribeAddress(frame.instruction); });
}

}  // namespace gpurec::recorder
