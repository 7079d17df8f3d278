#pragma once

#include <optional>

#include "analysis/timeline/work.h"
#include "read/model/hardware/limits.h"

// How much of a kernel's time a better use of the hardware would save. docs/hardware.md has the
// rules and how they were measured.
namespace gpurec::analysis {

// For what the kernel itself does.
Waste WasteOf(const model::GpuOp& kernel, const std::optional<model::Occupancy>& occupancy);

// For not being one kernel with the work just before it.
Waste WasteAfter(const Work& before, const Work& work);

}  // namespace gpurec::analysis
