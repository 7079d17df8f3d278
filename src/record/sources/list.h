#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "record/sources/cuda/entry.h"
#include "record/sources/host/entry.h"
#include "record/sources/hsa/entry.h"
#include "record/sources/interface/source_set.h"
#include "record/sources/metrics/entry.h"
#include "record/sources/nccl/entry.h"
#include "record/sources/nvml/entry.h"
#include "record/sources/opencl/entry.h"
#include "record/sources/python/entry.h"
#include "record/sources/rocprofiler/entry.h"
#include "record/sources/symbols/entry.h"
#include "record/sources/torch/entry.h"

namespace gpurec::sources {

// Every source, in the order in which they are started and listed.
constexpr std::array kEntries{
    cuda::kEntry, opencl::kEntry,  hsa::kEntry,     rocprofiler::kEntry,
    nccl::kEntry, python::kEntry,  torch::kEntry,   host::kEntry,
    nvml::kEntry, metrics::kEntry, symbols::kEntry,
};
static_assert(kEntries.size() < SourceSet::kMaxSources);

// One member of every entry that has it. They are picked at compile time, so that a program is
// linked only to the parts that it asks for.
template <auto kMember>
auto Each() {
  using Part = std::remove_cvref_t<decltype(Entry().*kMember)>;
  static constexpr auto kParts = [] {
    std::array<Part, kEntries.size()> parts{};
    std::ranges::transform(kEntries, parts.begin(), kMember);
    return parts;
  }();
  std::vector<Part> parts(kParts.begin(), kParts.end());
  std::erase(parts, nullptr);
  return parts;
}

}  // namespace gpurec::sources
