#pragma once

#include <array>
#include <string_view>

#include "read/files/capture/capture.h"

// What rocprofv3's records mean, in whichever of its three formats they come.
namespace gpurec::imports {

struct Dispatch {
  std::array<uint32_t, 3> work_items{};
  std::array<uint32_t, 3> workgroup{};
  std::optional<int64_t> lds_bytes;
  std::optional<int64_t> scratch_bytes;
  uint32_t registers = 0;
};

Shape ShapeOf(const Dispatch& dispatch);

// A symbol without the ".kd" that marks a kernel's descriptor.
std::string_view KernelName(std::string_view symbol);

// How the domains of ROCTx's ranges and marks begin.
constexpr std::string_view kRanges = "MARKER_CORE";

// These finish a record that has its times, thread and link, and add it. A region is a call, or in
// a marker's domain a zone or a mark. `source` and `destination` are keys of devices.
void AddRegion(Capture& capture, Record region, std::string_view domain, std::string_view name);
void AddCopy(Capture& capture, Record copy, std::string_view direction,
             std::optional<int64_t> source, std::optional<int64_t> destination);
void AddScratch(Capture& capture, Record scratch, std::string_view operation,
                std::optional<int64_t> flags);

constexpr Flaw kOtherRecords{
    Harm::kLeftOut, "allocations, counters and samples are not read from rocprofv3's files"};

}  // namespace gpurec::imports
