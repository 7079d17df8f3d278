#pragma once

#include <cstdint>
#include <string_view>

// What a kernel's name says of its work.
namespace gpurec::model {

enum class Family : uint8_t {
  kOther,
  kProduct,  // Of matrices.
  kConvolution,
  kAttention,
  kNorm,
  kSoftmax,
  kElementwise,
  kReduction,
  kPooling,
  kIndexing,
  kLayout,  // Converts between the orders of an image's channels.
  kOptimizer,
  kFused,  // A compiler made it of several memory-bound operators.
  kCommunication,
};

std::string_view ToString(Family family);

constexpr bool Multiplies(Family family) {
  return family >= Family::kProduct && family <= Family::kAttention;
}

struct KernelTraits {
  Family family{};
  bool reduces = false;     // What follows it needs all of it to have ended.
  bool plain_fp32 = false;  // It multiplies in float32 without tensor cores.
  bool unaligned = false;   // It is a product for rows that the widest loads cannot read.
  bool of_a_library = false;
};

KernelTraits TraitsOfKernel(std::string_view name);

}  // namespace gpurec::model
