#include "analysis/hardware/waste.h"

#include <algorithm>
#include <cmath>

namespace gpurec::analysis {
namespace {

using model::Family;

// A shorter kernel is mostly its start and its end, which none of the remedies changes.
constexpr Duration kShortestJudged = std::chrono::microseconds(20);

constexpr float kLowOccupancy = 0.25F;
constexpr float kAmpleOccupancy = 0.5F;

// A product that tensor cores have made faster still has to move its operands.
Waste WithoutTensorCores(const model::GpuOp& kernel) {
  constexpr double kLeftOfIt = 0.25;
  const model::Device& device = *kernel.device;
  // cuDNN takes TF32 by itself wherever that helps.
  if (device.capability < 70 ||
      (kernel.name->traits.family != Family::kProduct && device.capability >= 80)) {
    return {};
  }
  double left = kLeftOfIt;
  if (device.memory_bytes_per_s != 0) {
    const auto bytes = static_cast<double>(kernel.share.Of(&model::OperatorCost::bytes));
    const std::chrono::duration<double> moving(bytes /
                                               static_cast<double>(device.memory_bytes_per_s));
    left = std::max(left, moving / (kernel.end - kernel.start));
  }
  return left < 1 ? Waste{Charge::kPlainFp32, static_cast<float>(1 - left)} : Waste();
}

// The blocks that share a multiprocessor may or may not slow each other, so the lesser loss counts.
Waste InLastWave(double waves, const model::Occupancy& occupancy) {
  constexpr double kLeastUnused = 0.2;
  const auto unused = [](double rounds) { return 1 - (rounds / std::ceil(rounds)); };
  const double share = waves > 1 ? std::min(unused(waves), unused(waves * occupancy.blocks)) : 0;
  return share >= kLeastUnused ? Waste{Charge::kBadFit, static_cast<float>(share)} : Waste();
}

bool StreamsMemory(const model::Name* name) {
  return name != nullptr && name->traits.family >= Family::kNorm &&
         (name->traits.family <= Family::kReduction);
}

}  // namespace

Waste WasteOf(const model::GpuOp& kernel, const std::optional<model::Occupancy>& occupancy) {
  if (kernel.name == nullptr) return {};
  const model::KernelTraits& traits = kernel.name->traits;
  if (traits.family == Family::kLayout) return {Charge::kLayout, 1};
  if (kernel.end - kernel.start < kShortestJudged || kernel.device == nullptr) return {};
  if (traits.plain_fp32) return WithoutTensorCores(kernel);
  // From Hopper on, such a kernel is also one of an earlier generation.
  if (traits.unaligned) return {Charge::kBadFit, kernel.device->capability >= 90 ? 0.75F : 0.5F};
  if (!occupancy || traits.family == Family::kCommunication) return {};
  const double waves = WavesOf(*kernel.device, kernel.shape, *occupancy);
  // Products hide their waits by themselves, and a library's kernels are not the user's to change.
  if (occupancy->share <= kLowOccupancy && waves >= 2 && !Multiplies(traits.family) &&
      !traits.of_a_library) {
    return {Charge::kLowOccupancy, 1 - std::max(occupancy->share / kAmpleOccupancy, 0.25F)};
  }
  const bool has_even_blocks = traits.family <= Family::kConvolution;
  return has_even_blocks ? InLastWave(waves, *occupancy) : Waste();
}

// One kernel need not write what the next would read. That is about all of the shorter one's time.
Waste WasteAfter(const Work& before, const Work& work) {
  if (!StreamsMemory(work.bucket->name) || work.is_zone() || before.bucket == nullptr ||
      !StreamsMemory(before.bucket->name) || before.bucket->name->traits.reduces ||
      before.stream != work.stream || before.process != work.process ||
      work.length() <= Duration::zero()) {
    return {};
  }
  return {Charge::kUnfused,
          std::min(std::chrono::duration<float>(before.length()) / work.length(), 1.0F)};
}

}  // namespace gpurec::analysis
