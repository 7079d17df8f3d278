#pragma once

#include <optional>
#include <string>

#include "analysis/timeline/buckets.h"

namespace gpurec::analysis {

struct DeviceSummary;

// What the program is written in, as far as its remedies differ.
enum class Framework : uint8_t { kOther, kPyTorch, kJax };

// Something that costs a device a twentieth of its steady state or more, and what to do about it.
// Findings may overlap: the same time can have two causes.
struct Finding {
  // They are told in this order.
  enum class Kind : uint8_t {
    kEnding,  // What the program died of.
    kSteady,
    kEstimate,  // Its cost follows from a rule of thumb.
    kHint,      // Its cost is only the most that could be won.
    kWarmUp,
  };

  std::string id;
  Kind kind = Kind::kSteady;
  Duration cost{};
  double share = 0;  // Of the device's steady state, or of its span if that is not known or meant.
  std::string text;  // The evidence.
  std::string origin;                     // Empty if the trace does not say.
  const model::Module* module = nullptr;  // Of the origin: one of the layers that have it.
  std::string remedy;
  Time start;  // The worst case of it.
  Time end;
  std::optional<Charge> charge;  // That most of its cost is.

  // What mending it would save, if that is known: in all, and in the mean steady step.
  std::optional<Duration> gain;
  std::optional<Duration> saving;

  double least_share = 0.05;  // For it to be told. With 0, it is told however little it costs.
  const DeviceSummary* device = nullptr;  // Where it costs the most.
  size_t devices = 1;                     // How many have it.

  Duration weight() const { return gain.value_or(cost); }
};

}  // namespace gpurec::analysis
