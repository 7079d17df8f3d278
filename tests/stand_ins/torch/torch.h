#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <vector>

// A PyTorch of the future. Its allocator's names mangle as today's do, its engine takes arguments
// that no release has, and it has nothing for --torch-ops. Real releases are in test_real_torch.py.
// NOLINTBEGIN(readability-identifier-naming)
namespace c10 {

struct Device {
  int8_t type;
  int8_t index;
};

void reportMemoryUsageToProfiler(void* address, int64_t change, size_t allocated, size_t reserved,
                                 Device device);
void reportOutOfMemoryToProfiler(int64_t bytes, size_t allocated, size_t reserved, Device device);

struct OutOfMemoryError : std::runtime_error {
  using runtime_error::runtime_error;
};

}  // namespace c10

namespace torch::autograd {

struct Edge {
  void (*work)(void*);
  void* argument;
};

struct Options {
  std::array<int64_t, 9> values;

  bool operator==(const Options&) const = default;
};

constexpr Options kOptions{{1, 2, 3, 4, 5, 6, 7, 8, 9}};

struct Engine {
  // Runs each root on a worker, and returns one number for each. Throws if there are none, or if an
  // argument is not what callers.cpp passes.
  std::vector<int> execute(const std::vector<Edge>& roots, bool keep_graph, double scale,
                           Options options, bool create_graph, bool accumulate,
                           const std::vector<Edge>& outputs, int last);
};

}  // namespace torch::autograd
// NOLINTEND(readability-identifier-naming)
