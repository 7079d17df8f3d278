#pragma once

#include "base/file.h"

namespace gpurec::counters {

// The offload bundles that clang puts in a HIP program: one for each translation unit, or one for
// all those that were linked on the device. What is damaged is left out.
// Ownership: borrows the bytes that it was read from.
struct Bundles {
  // `section` is the program's .hip_fatbin.
  static Bundles Read(ByteView section);

  // For each bundle, its code objects: one for each architecture.
  std::vector<std::vector<ByteView>> plain;
  bool some_are_compressed = false;
};

}  // namespace gpurec::counters
