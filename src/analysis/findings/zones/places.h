#pragma once

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"

// The findings of this folder are about the zones of the SDK.
namespace gpurec::analysis {

// "decode (engine.cpp:42)".
std::string DescribeZone(const model::Name* name, const model::Path* nest);

// " in step 11". Empty if that is not known.
std::string InStepAt(const Steps& steps, Time time);

// For a finding about the host's time between calls: adds the zone and the step of its worst case.
void NameTheZone(const DeviceSummary& device, Finding& finding);

}  // namespace gpurec::analysis
