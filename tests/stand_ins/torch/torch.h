#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

// What the recorder knows of PyTorch, declared as in 2.11, so that the names mangle alike.
// NOLINTBEGIN(readability-identifier-naming)
namespace c10 {

struct Device {
  int8_t type;
  int8_t index;
};

void reportMemoryUsageToProfiler(void* address, int64_t change, size_t allocated, size_t reserved,
                                 Device device);
void reportOutOfMemoryToProfiler(int64_t bytes, size_t allocated, size_t reserved, Device device);

}  // namespace c10

namespace at {

struct Tensor {};
struct ObserverContext {};

struct RecordFunction {
  const char* name() const;
  bool isAsync() const;

  const char* text;
  size_t scope = 0;
  std::vector<std::vector<int64_t>> shapes;
};

struct RecordFunctionCallback {
  std::unique_ptr<ObserverContext> (*start)(const RecordFunction&);
  void (*end)(const RecordFunction&, ObserverContext*);
  double probability;
  std::array<bool, 10> scopes;
  bool needs_inputs;
  bool needs_outputs;
  bool needs_ids;
};

uint64_t addGlobalCallback(RecordFunctionCallback callback);

// Runs `work` as one operator.
void Observe(const RecordFunction& function, void (*work)(void*), void* argument);

}  // namespace at

namespace torch::profiler::impl {
std::vector<std::vector<int64_t>> inputSizes(const at::RecordFunction& function, bool flatten);
}

namespace torch::autograd {

struct Edge {
  void (*work)(void*);
  void* argument;
};

struct Engine {
  // Runs each root on a worker, and returns one tensor for each. Throws if there are none.
  std::vector<at::Tensor> execute(const std::vector<Edge>& roots,
                                  const std::vector<at::Tensor>& inputs, bool keep_graph,
                                  bool create_graph, bool accumulate,
                                  const std::vector<Edge>& outputs);
};

}  // namespace torch::autograd
// NOLINTEND(readability-identifier-naming)
