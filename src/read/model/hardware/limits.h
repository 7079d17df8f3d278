#pragma once

#include <optional>
#include <string_view>

#include "read/model/rows.h"
#include "trace/event/collective_events.h"

// What a GPU can do at the most. Only NVIDIA's are known.
namespace gpurec::model {

// Fills in the attributes that a trace lacks, for a GPU that is known by its name.
void CompleteAttributes(Device& device);

// Of dense products at the highest clock, in FLOP/s. Nothing if it is not known. Only float32 can
// be multiplied with tensor cores or without.
std::optional<double> PeakFlops(const Device& device, event::DataType type, bool plain_fp32);

// How many of a kernel's blocks a multiprocessor could hold at once.
struct Occupancy {
  enum class Limit : uint8_t { kWarps, kBlocks, kRegisters, kSharedMemory };
  static constexpr size_t kLimits = 4;

  uint32_t blocks = 0;
  float share = 0;  // Of the warps that a multiprocessor can hold.
  Limit limit{};
};

std::string_view ToString(Occupancy::Limit limit);

std::optional<Occupancy> OccupancyOf(const Device* device, const KernelShape& shape);

// How many times the kernel's grid fills the device.
double WavesOf(const Device& device, const KernelShape& shape, const Occupancy& occupancy);

}  // namespace gpurec::model
