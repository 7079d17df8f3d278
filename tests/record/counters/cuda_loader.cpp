// Loads and launches counted kernels with the driver API, on a GPU or on the stand-in.
//
//   context GPU | file FILE | memory FILE | library FILE | host LIBRARY
//   launch KERNEL THREADS | fault KERNEL | check | drain | unload | destroy
//
// `check` waits, and prints the sum of what the last launch computed.

#include <cuda.h>
#include <dlfcn.h>
#include <gpurec/gpurec.h>

#include <deque>
#include <fstream>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

namespace {

void Check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(result));
}

struct Script {
  std::string Word() {
    std::string word = words.at(0);
    words.pop_front();
    return word;
  }

  const char* Image() {
    std::ifstream file(Word());
    return images
        .emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>())
        .c_str();
  }

  void Load(const std::string& how) {
    module = nullptr;
    if (how == "file") Check(cuModuleLoad(&module, Word().c_str()));
    if (how == "memory") Check(cuModuleLoadData(&module, Image()));
    if (how == "library") {
      Check(cuLibraryLoadData(&library, Image(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    }
  }

  void Launch(bool faults) {
    const std::string name = Word();
    CUfunction function = nullptr;
    Check(module != nullptr
              ? cuModuleGetFunction(&function, module, name.c_str())
              : cuLibraryGetKernel(reinterpret_cast<CUkernel*>(&function), library, name.c_str()));
    threads = faults ? 1 : static_cast<unsigned>(std::stoul(Word()));
    results = 0;
    if (!faults) Check(cuMemAlloc(&results, threads * sizeof(int)));
    void* parameter = &results;
    Check(cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, &parameter, nullptr));
    if (faults) cuCtxSynchronize();
  }

  void PrintSum() const {
    std::vector<int> steps(threads);
    Check(cuCtxSynchronize());
    Check(cuMemcpyDtoHAsync(steps.data(), results, threads * sizeof(int), stream));
    Check(cuStreamSynchronize(stream));
    std::cout << std::reduce(steps.begin(), steps.end()) << '\n';
  }

  void Step() {
    const std::string word = Word();
    if (word == "context") {
      Check(cuCtxCreate(&context, nullptr, 0, std::stoi(Word())));
      Check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    }
    if (word == "file" || word == "memory" || word == "library") Load(word);
    if (word == "host" && dlopen(Word().c_str(), RTLD_LAZY) == nullptr) {
      throw std::runtime_error(dlerror());
    }
    if (word == "launch" || word == "fault") Launch(word == "fault");
    if (word == "check") PrintSum();
    if (word == "drain") gpurec_counters_drain();
    if (word == "unload")
      Check(module != nullptr ? cuModuleUnload(module) : cuLibraryUnload(library));
    if (word == "destroy") Check(cuCtxDestroy(context));

    CUcontext now = nullptr;
    Check(cuCtxGetCurrent(&now));
    if (now != context && word != "destroy") throw std::runtime_error("the context has changed");
  }

  std::deque<std::string> words;
  std::deque<std::string> images;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUmodule module = nullptr;
  CUlibrary library = nullptr;
  CUdeviceptr results = 0;
  unsigned threads = 0;
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a failure ends it.
  Check(cuInit(0));
  for (Script script{.words = {argv + 1, argv + argc}}; !script.words.empty();) script.Step();
}
