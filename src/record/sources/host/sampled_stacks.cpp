#include "record/sources/host/sampled_stacks.h"

#include <ranges>

#include "record/recorder/process_recorder.h"

namespace gpurec::host {
namespace {

using event::PathId;
using recorder::Interpreter;
using recorder::LoadedObject;
using recorder::Mix;

// In the place of a path, for a frame that is left out.
constexpr PathId kLeftOut{UINT32_MAX};

}  // namespace

// `frames` go from the innermost outwards.
template <class Frame, class Describe>
PathId SampledStacks::Intern(PathId outer, std::span<Frame> frames, uint64_t seed,
                             event::SiteKind kind, Describe describe) {
  for (const Frame& frame : frames | std::views::reverse) {
    const uint64_t key = recorder::KeyOf(Mix(seed, static_cast<uint32_t>(outer)), frame);
    const PathId path = paths_.Find(key, [&] {
      const std::optional<Interpreter::Line> line = describe(frame);
      return line ? recorder::ProcessRecorder::Get().AddSampledFrame(outer,
                                                                     recorder::SiteOf(*line, kind))
                  : kLeftOut;
    });
    if (path == PathId::kNone) break;
    if (path != kLeftOut) outer = path;
  }
  return outer;
}

PathId SampledStacks::Interpreted(const recorder::Onlooker& onlooker,
                                  const Interpreter::Thread& thread) {
  const uint64_t epoch = onlooker.Epoch();
  const std::span frames = std::span(frames_).first(onlooker.Walk(thread, peeker_, frames_));
  const auto describe = [&](const Interpreter::Frame& frame) {
    const std::optional<Interpreter::Line> line = onlooker.Describe(frame, peeker_);
    return onlooker.Epoch() == epoch ? line : std::nullopt;
  };
  const PathId path =
      Intern(PathId::kNone, frames, Mix(0, epoch), event::SiteKind::kFrame, describe);
  return onlooker.Epoch() == epoch ? path : PathId::kNone;
}

PathId SampledStacks::Native(PathId outer, const Task& task, const Interpreter* interpreter) {
  if (task.instruction == 0) return outer;
  std::optional<LoadedObject> stop;
  if (interpreter != nullptr && outer != PathId::kNone) {
    stop = LoadedObject::Holding(reinterpret_cast<uintptr_t>(interpreter->address()));
  }
  const uint64_t epoch = ~LoadedObject::CountChanges().unloads;
  const size_t count = unwinder_.Walk(task, calls_, stop ? &*stop : nullptr, epoch);
  return Intern(outer, std::span(calls_).first(count), Mix(0, epoch), event::SiteKind::kAddress,
                [](uintptr_t call) {
                  std::optional<Interpreter::Line> line;
                  LoadedObject::KeepLoaded([&] { line = recorder::Locate(call); });
                  return line;
                });
}

}  // namespace gpurec::host
