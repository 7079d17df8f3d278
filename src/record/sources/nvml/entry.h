#pragma once

#include "record/sources/interface/entry.h"

// The memory, power, clocks and health of NVIDIA's GPUs.
namespace gpurec::nvml {

std::unique_ptr<sources::Source> InCollector(const sources::CollectorSide& side);

constexpr sources::Entry kEntry{.in_collector = InCollector};

}  // namespace gpurec::nvml
