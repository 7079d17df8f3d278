#pragma once

#include <variant>

#include "record/recorder/recorder.h"

namespace gpurec::sources {

// A result of either kind that a backend holds on to before it reports it.
using Result = std::variant<event::Kernel, event::Transfer>;

inline event::Op& OpOf(Result& result) {
  return std::visit([](event::Op& op) -> event::Op& { return op; }, result);
}

inline void Report(recorder::Recorder& recorder, const Result& result) {
  std::visit([&](const auto& event) { recorder.Report(event); }, result);
}

}  // namespace gpurec::sources
