#pragma once

#include "record/sources/interface/entry.h"

// The hardware metrics of NVIDIA's GPUs, under --metrics.
namespace gpurec::metrics {

std::unique_ptr<sources::Source> InCollector(const sources::CollectorSide& side);
extern const sources::Setup in_doctor;

constexpr sources::Entry kEntry{.in_collector = InCollector, .in_doctor = &in_doctor};

}  // namespace gpurec::metrics
