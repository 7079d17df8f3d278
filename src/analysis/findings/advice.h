#pragma once

#include <string_view>

#include "analysis/findings/finding.h"

namespace gpurec::analysis {

// A remedy, or a term, in the words of each framework and each API. The framework's come first,
// then the API's. Those that are empty are passed over. Only the fields named for an API may speak
// of what just that API or its vendor has. The rest are also told where the API is not known, as
// with a runtime that records through the SDK.
struct Advice {
  std::string_view general;
  std::string_view pytorch;
  std::string_view pytorch_on_cuda;
  std::string_view pytorch_on_rocm;
  std::string_view jax;
  std::string_view opencl;
  std::string_view cuda;
  std::string_view rocm;

  // `device` may be null.
  std::string_view For(const model::Device* device, Framework framework = Framework::kOther) const;
  std::string_view For(const DeviceSummary& device) const;
};

Framework FrameworkOf(const DeviceSummary& device);

// Terms and remedies that are told in several places.
constexpr Advice kBlocks{.general = "blocks", .opencl = "work-groups"};
constexpr Advice kStream{.general = "stream", .opencl = "queue"};
constexpr Advice kMultiprocessors{.general = "compute units", .cuda = "multiprocessors"};
constexpr Advice kKeepScratch{
    .general = "shrink that kernel's stack and spills, or have the runtime keep its scratch",
    .rocm =
        "shrink that kernel's stack and spills, or set HSA_NO_SCRATCH_RECLAIM=1, with which each "
        "queue keeps enough scratch for the whole GPU"};

}  // namespace gpurec::analysis
