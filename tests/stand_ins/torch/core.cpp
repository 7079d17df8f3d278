// A stand-in for libc10.so and libtorch_cpu.so, which define what the other libraries call.

#include <pthread.h>

#include <stdexcept>
#include <thread>

#include "stand_ins/torch/torch.h"

namespace {

int reports = 0;

std::vector<at::RecordFunctionCallback>& Callbacks() {
  static std::vector<at::RecordFunctionCallback> callbacks;
  return callbacks;
}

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

const char* at::RecordFunction::name() const { return text; }
bool at::RecordFunction::isAsync() const { return text == nullptr; }

uint64_t at::addGlobalCallback(RecordFunctionCallback callback) {
  Callbacks().push_back(callback);
  return Callbacks().size();
}

void at::Observe(const RecordFunction& function, void (*work)(void*), void* argument) {
  for (const RecordFunctionCallback& callback : Callbacks()) {
    if (callback.scopes[function.scope]) callback.start(function);
  }
  work(argument);
  for (const RecordFunctionCallback& callback : Callbacks()) {
    if (callback.scopes[function.scope]) callback.end(function, nullptr);
  }
}

std::vector<std::vector<int64_t>> torch::profiler::impl::inputSizes(
    const at::RecordFunction& function, bool /*flatten*/) {
  return function.shapes;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): PyTorch's is not.
std::vector<at::Tensor> torch::autograd::Engine::execute(const std::vector<Edge>& roots,
                                                         const std::vector<at::Tensor>& /*inputs*/,
                                                         bool keep_graph, bool create_graph,
                                                         bool accumulate,
                                                         const std::vector<Edge>& outputs) {
  if (roots.empty() || !keep_graph || create_graph || !accumulate || &outputs != &roots)
    throw std::runtime_error("bad arguments");
  std::thread([&] {
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    for (const Edge& root : roots)
      at::Observe({"MmBackward0", 1, {{8, 4}}}, root.work, root.argument);
  }).join();
  return std::vector<at::Tensor>(roots.size());
}
