#include "read/model/hardware/limits.h"

#include <algorithm>
#include <array>

#include "trace/event/communication.h"

namespace gpurec::model {
namespace {

// One multiprocessor, from the tables of CUDA's programming guide and NVIDIA's data sheets.
struct Multiprocessor {
  uint32_t capability;
  uint32_t warps;
  uint32_t blocks;
  uint32_t shared_kib;

  // FLOPs in a cycle. 0 where it is not known, or differs between the cards of one capability.
  uint32_t fp64;
  uint32_t fp32;
  uint32_t tf32;
  uint32_t fp16;
  uint32_t fp8;
};

constexpr auto kMultiprocessors = std::to_array<Multiprocessor>({
    {70, 64, 32, 96, 64, 128, 0, 1024, 0},
    {75, 32, 16, 64, 4, 128, 0, 1024, 0},
    {80, 64, 32, 164, 128, 128, 1024, 2048, 0},
    {86, 48, 16, 100, 4, 256, 512, 1024, 0},
    {87, 48, 16, 164, 0, 256, 0, 0, 0},
    {89, 48, 24, 100, 4, 256, 512, 1024, 2048},
    {90, 64, 32, 228, 256, 256, 2048, 4096, 8192},
    {100, 64, 32, 228, 128, 256, 4096, 8192, 16384},
    {103, 64, 32, 228, 0, 256, 4096, 8192, 16384},
    {120, 48, 24, 100, 4, 256, 0, 0, 0},
});

struct KnownGpu {
  std::string_view name;
  uint32_t capability;
  uint32_t clock_mhz;
  uint64_t memory_gb_per_s;
};

constexpr auto kKnownGpus = std::to_array<KnownGpu>({
    {"Tesla V100-SXM2-16GB", 70, 1530, 898},
    {"Tesla V100-SXM2-32GB", 70, 1530, 898},
    {"Tesla T4", 75, 1590, 320},
    {"NVIDIA A100-SXM4-40GB", 80, 1410, 1555},
    {"NVIDIA A100-SXM4-80GB", 80, 1410, 2039},
    {"NVIDIA A100 80GB PCIe", 80, 1410, 1935},
    {"NVIDIA H100 PCIe", 90, 1755, 2039},
    {"NVIDIA H100 80GB HBM3", 90, 1980, 3352},
    {"NVIDIA H200", 90, 1980, 4814},
});

const Multiprocessor* MultiprocessorOf(const Device* device) {
  if (device == nullptr || device->api != event::Api::kCuda || device->multiprocessors == 0)
    return nullptr;
  const auto* found =
      std::ranges::find(kMultiprocessors, device->capability, &Multiprocessor::capability);
  return found != kMultiprocessors.end() ? found : nullptr;
}

// These are sold with slower units than their capability has, which no attribute shows.
bool IsCutDown(std::string_view name) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"NVIDIA H20", "NVIDIA L2", "NVIDIA L20", "NVIDIA L40"});
  return name.find("GeForce") != std::string_view::npos || name.starts_with("NVIDIA H20-") ||
         std::ranges::count(kNames, name) > 0;
}

constexpr uint64_t RoundUp(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

}  // namespace

void CompleteAttributes(Device& device) {
  // A capability is CUDA's, but PyTorch makes one up for AMD's GPUs.
  if (device.api == event::Api::kHsa || device.api == event::Api::kOpenCl ||
      device.name.starts_with("AMD")) {
    device.capability = 0;
    return;
  }
  const auto* known = std::ranges::find(kKnownGpus, device.name, &KnownGpu::name);
  if (known == kKnownGpus.end()) return;
  if (device.capability == 0) device.capability = known->capability;
  if (device.clock_khz == 0) device.clock_khz = known->clock_mhz * 1000;
  if (device.memory_bytes_per_s == 0)
    device.memory_bytes_per_s = known->memory_gb_per_s * 1'000'000'000;
}

std::optional<double> PeakFlops(const Device& device, event::DataType type, bool plain_fp32) {
  const Multiprocessor* one = MultiprocessorOf(&device);
  if (one == nullptr || device.clock_khz == 0 || (!plain_fp32 && IsCutDown(device.name)))
    return std::nullopt;
  const std::string_view name = event::FactsOf(type).name;
  uint32_t flops = 0;
  if (name == "float64") flops = one->fp64;
  if (name == "float32") flops = plain_fp32 || one->capability < 80 ? one->fp32 : one->tf32;
  if (name == "float16" || (name == "bfloat16" && one->capability >= 80)) flops = one->fp16;
  if (name == "int8" || name.starts_with("float8")) flops = one->fp8;
  if (flops == 0) return std::nullopt;
  return 1e3 * device.clock_khz * device.multiprocessors * flops;
}

std::string_view ToString(Occupancy::Limit limit) {
  constexpr std::array<std::string_view, Occupancy::kLimits> kNames{"warps", "blocks", "registers",
                                                                    "shared_memory"};
  return kNames[static_cast<size_t>(limit)];
}

std::optional<Occupancy> OccupancyOf(const Device* device, const KernelShape& shape) {
  constexpr uint64_t kLanes = 32;
  constexpr uint64_t kQuarters = 4;  // Of a multiprocessor, each with registers of its own.
  constexpr uint64_t kRegistersInAQuarter = 16384;
  constexpr double kMostThreads = 1024;
  const Multiprocessor* one = MultiprocessorOf(device);
  const std::optional<uint32_t> shared = event::ValueOf(shape.shared_bytes);
  const double threads = static_cast<double>(shape.block[0]) * shape.block[1] * shape.block[2];
  if (one == nullptr || !shared || shape.registers == 0 || threads == 0 || threads > kMostThreads)
    return std::nullopt;

  const uint64_t warps = RoundUp(static_cast<uint64_t>(threads), kLanes) / kLanes;
  const uint64_t by_registers =
      kRegistersInAQuarter / RoundUp(shape.registers * kLanes, 256) * kQuarters;
  // From Ampere on, the driver takes some of each block's for itself.
  const uint64_t shared_bytes =
      one->capability >= 80 ? RoundUp(*shared + kKiB, 128) : RoundUp(*shared, 256);
  const std::array<uint64_t, Occupancy::kLimits> blocks{
      one->warps / warps, one->blocks, by_registers / warps,
      one->shared_kib * kKiB / std::max<uint64_t>(shared_bytes, 1)};
  const auto* least = std::ranges::min_element(blocks);
  if (*least == 0) return std::nullopt;
  return Occupancy{.blocks = static_cast<uint32_t>(*least),
                   .share = static_cast<float>(*least * warps) / static_cast<float>(one->warps),
                   .limit = static_cast<Occupancy::Limit>(least - blocks.begin())};
}

double WavesOf(const Device& device, const KernelShape& shape, const Occupancy& occupancy) {
  return static_cast<double>(shape.grid[0]) * shape.grid[1] * shape.grid[2] / occupancy.blocks /
         device.multiprocessors;
}

}  // namespace gpurec::model
