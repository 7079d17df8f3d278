#pragma once

#include <vector>

#include "analysis/timeline/calls.h"

namespace gpurec::analysis {

// What is learnt once from the name of a call.
struct CallKind {
  static CallKind Of(std::string_view name) { return {ChargeForCall(name), RoleOfCall(name)}; }

  std::optional<Charge> charge;
  CallRole role{};
};

// Picks the calls of one process that can bear on a device. A thread that never launches, such as
// one that pins batches or watches for hangs, holds up no launch.
class CallFilter {
 public:
  // What the time in the call is charged to. Nothing if the call need not be kept.
  std::optional<Charge> ChargeFor(const model::Call& call, const CallKind& kind);

 private:
  static constexpr size_t kMostLaunchers = 256;  // Past these, every thread is taken for one.

  std::vector<uint32_t> launchers_;
};

}  // namespace gpurec::analysis
