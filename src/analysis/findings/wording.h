#pragma once

#include <span>
#include <string>
#include <string_view>

#include "analysis/findings/finding.h"
#include "analysis/timeline/buckets.h"

// How findings, and the reports beside them, name things.
namespace gpurec::analysis {

// With the cost, the origin and the worst case that `sum` has.
Finding FindingFor(std::string_view id, const Entry& sum, std::string text,
                   std::string_view remedy);

std::string Short(const model::Name* name);

// " in forward". Empty for no zone.
std::string InZone(const model::Name* zone);

// The mean duration.
std::string Mean(const Entry& sum);

// "gemm", "idle in cudaStreamSynchronize".
std::string Describe(const Bucket& bucket);

// "gemm +1.20 ms, idle between launches +300 µs"
std::string Describe(std::span<const Excess> excess);

// "/src/train.py:42 in step, in zone forward". Empty if it has none.
std::string DescribeOrigin(const Bucket& bucket);

}  // namespace gpurec::analysis
