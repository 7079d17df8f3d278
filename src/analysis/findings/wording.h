#pragma once

#include <span>
#include <string>
#include <string_view>

#include "analysis/findings/advice.h"
#include "analysis/timeline/buckets.h"

// How findings, and the reports beside them, name things.
namespace gpurec::analysis {

// With the cost, the origin and the worst case that `sum` has.
Finding FindingFor(std::string_view id, const Entry& sum, std::string text,
                   std::string_view remedy);

// The sum for one charge. Its bucket is of the kernel and the origin, as that is told, with the
// largest total. One that has an origin comes before any that has none.
Entry SumByOrigin(const TimeSpent& spent, Charge charge);

std::string Short(const model::Name* name);

// Of the call that a bucket of idle time is for, which may be known only by its allocation.
std::string NameOfCall(const Bucket& bucket);

// " in forward". Empty for no zone.
std::string InZone(const model::Name* zone);

// "once", "3 times".
std::string Times(uint64_t count);

// The mean duration.
std::string Mean(const Entry& sum);

// "gemm", "waiting for cudaStreamSynchronize".
std::string Describe(const Bucket& bucket);

// "gemm ran 1.20 ms longer, and the GPU waited 300 µs longer for the next launch"
std::string Describe(std::span<const Excess> excess);

// "/src/train.py:42 in step > torch/nn/modules/linear.py:134 in forward, aten::linear": the user's
// line, the library's frame beneath it, and the zones. Empty if it has none.
std::string DescribeOrigin(const BucketKey& bucket);

}  // namespace gpurec::analysis
