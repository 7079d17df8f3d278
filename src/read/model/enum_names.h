#pragma once

#include <string>
#include <string_view>

#include "read/model/collective_rows.h"
#include "read/model/rows.h"
#include "trace/event/health_events.h"

// What the model's enums are called in tables and reports. Empty for an unknown value.
namespace gpurec::model {

std::string_view ToString(OpKind kind);
std::string_view ToString(OpState state);
std::string_view ToString(Memory memory);
std::string_view ToString(event::Api api);
std::string_view ToString(event::Outcome outcome);
std::string_view ToString(event::Ending ending);
std::string_view ToString(event::MarkKind kind);
std::string_view ToString(event::Level level);
std::string_view ToString(event::ScratchOp op);
std::string_view ToString(event::QueueOp op);
std::string_view ToString(event::MemoryOp op);

std::string_view ToString(Phase phase);
std::string_view ToString(event::HostState state);
std::string_view ToString(event::CommFunction function);
std::string_view ToString(event::DataType type);
std::string_view ToString(event::GapKind kind);
std::string_view ToString(event::Ailment ailment);
std::string_view ToString(event::TriggerKind kind);
std::string_view ToString(event::Throttle throttle);  // The gravest, if there are several.

// When an operation's origin is from: "launch", "capture", or "replay" for work in a graph whose
// capture is not known.
std::string_view OriginKindOf(const GpuOp& op);

// The name of a zone, or "/src/train.py:42 in step" for a frame.
std::string Describe(const Site& site);

// "exited with code 1", "was killed by SIGKILL".
std::string Describe(const Ending& ending);

struct LossText {
  std::string_view source;
  std::string_view reason;
  std::string_view explanation;    // With the remedy.
  std::string_view what = source;  // Tells apart the kinds of event that share a source.
};

LossText Explain(event::LossKind kind);

}  // namespace gpurec::model
