#pragma once

#include <string>
#include <string_view>

#include "read/model/rows.h"

// What the model's enums are called in tables and reports. Empty for an unknown value.
namespace gpurec::model {

std::string_view WordFor(OpKind kind);
std::string_view WordFor(OpState state);
std::string_view WordFor(Memory memory);
std::string_view WordFor(event::Api api);
std::string_view WordFor(event::Outcome outcome);
std::string_view WordFor(event::Ending ending);
std::string_view WordFor(event::MarkKind kind);
std::string_view WordFor(event::Level level);
std::string_view WordFor(event::ScratchOp op);
std::string_view WordFor(event::QueueOp op);
std::string_view WordFor(event::MemoryOp op);

std::string_view WordFor(event::GapKind kind);
std::string_view WordFor(event::Throttle throttle);  // The gravest, if there are several.

// When an operation's origin is from: "launch", "capture", or "replay" for work in a graph whose
// capture is not known.
std::string_view WordForOrigin(const GpuOp& op);

// The name of a zone, or "/src/train.py:42 in step" for a frame.
std::string Describe(const Site& site);

// "exited with code 1", "was killed by SIGKILL".
std::string Describe(const Ending& ending);

struct LossWords {
  std::string_view source;
  std::string_view reason;
  std::string_view explanation;    // With the remedy.
  std::string_view what = source;  // Tells apart the kinds of event that share a source.
};

LossWords WordsFor(event::LossKind kind);

}  // namespace gpurec::model
