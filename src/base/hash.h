#pragma once

#include <cstdint>

namespace gpurec {

// 2^64 over the golden ratio. The high bits of a product with it depend on all of the other factor.
constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

}  // namespace gpurec
