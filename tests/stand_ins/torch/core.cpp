// A stand-in for libc10.so and libtorch_cpu.so, which define what the other libraries call.

#include <pthread.h>

#include <stdexcept>
#include <thread>

#include "stand_ins/torch/torch.h"

namespace {

int reports = 0;

}  // namespace

extern "C" int ReportsHeard() { return reports; }

void c10::reportMemoryUsageToProfiler(void* /*address*/, int64_t /*change*/, size_t /*allocated*/,
                                      size_t /*reserved*/, Device /*device*/) {
  ++reports;
}
void c10::reportOutOfMemoryToProfiler(int64_t /*bytes*/, size_t /*allocated*/, size_t /*reserved*/,
                                      Device /*device*/) {
  ++reports;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): PyTorch's is not.
std::vector<int> torch::autograd::Engine::execute(const std::vector<Edge>& roots, bool keep_graph,
                                                  double scale, Options options, bool create_graph,
                                                  bool accumulate, const std::vector<Edge>& outputs,
                                                  int last) {
  if (roots.empty() || !keep_graph || scale != 0.5 || options != kOptions || create_graph ||
      !accumulate || &outputs != &roots || last != -7) {
    throw std::runtime_error("bad arguments");
  }
  std::thread([&] {
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    for (const Edge& root : roots) root.work(root.argument);
  }).join();
  return std::vector<int>(roots.size());
}
