// The part of the stand-in for libcuda.so.1 that runs gpurec's own kernels, and stores to memory.
// As on an H100, a stamp in a graph takes four fifths of an empty launch, nothing behind a kernel
// that hangs or faults is stored, and a gate holds the work behind it until the host has queued it
// all.

#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "stand_ins/cuda/handles.h"

namespace stand_in {
namespace {

constexpr uint64_t kShortestKernel = 1000;
constexpr uint64_t kFillBetweenStamps = 400;
constexpr uint64_t kGateLinger = 8000;
constexpr const char* kStore = "gpurec_store";  // Stands for cuStreamWriteValue64.

thread_local bool releasing = false;  // What a gate has held.

struct Stores {
  std::mutex mutex;
  std::multimap<uint64_t, Work> due;
  std::once_flag started;
};

Stores& TheStores() {
  static auto& stores = *new Stores();
  return stores;
}

std::string_view NameOf(const Work& work) {
  const std::string_view name = work.name != nullptr ? work.name : "";
  if (name != "gpurec_bracket") return name;
  return work.arguments[2] == 0 ? "gpurec_gate" : "gpurec_close";
}

std::atomic_ref<uint64_t> WordAt(uint64_t address, uint64_t index = 0) {
  return std::atomic_ref(
      reinterpret_cast<uint64_t*>(address)[index]);  // NOLINT(performance-no-int-to-ptr)
}

void Land(const Work& work) {
  const auto& [out, to, from, count, mark, word] = work.arguments;
  const std::string_view name = NameOf(work);
  if (name == kStore) {
    WordAt(mark) = word;
  } else if (name == "gpurec_stamp") {
    WordAt(out) = work.start;
  } else if (name == "gpurec_gate") {
    WordAt(out, 0) = work.end - kShortestKernel;
    WordAt(out, 1) = Mode("late_gates") ? 0 : work.end - kShortestKernel - kGateLinger;
    WordAt(out, 2) = 0;
  } else if (name == "gpurec_close") {
    for (uint64_t index = 0; index < count; ++index) WordAt(to, index) = WordAt(from, index).load();
    if (word != 0) WordAt(mark) = word;
    WordAt(out) = work.start;
  }
}

}  // namespace

Work KernelWork(CUfunction function, unsigned grid, unsigned block, void** arguments) {
  Work work{.name = reinterpret_cast<const char*>(function), .grid = grid, .block = block};
  const std::string_view name = NameOf(work);
  size_t count = name == "gpurec_stamp" ? 1 : 0;
  if (name == "gpurec_gate") count = work.arguments.size();  // Or a close: those will tell.
  for (size_t index = 0; index < count; ++index)
    work.arguments[index] = *static_cast<uint64_t*>(arguments[index]);
  return work;
}

// A kernel with "lasting" in its name takes a millisecond for each block, and one named "brief" ten
// microseconds.
uint64_t LengthOf(const Work& work) {
  const std::string_view name = NameOf(work);
  if (name == "gpurec_stamp" && work.graph != 0) return kShortestKernel * 4 / 5;
  if (name == "gpurec_gate") return kGateLinger + kShortestKernel;
  if (work.kind == CUPTI_ACTIVITY_KIND_MEMSET && releasing) return kFillBetweenStamps;
  if (name.starts_with("brief")) return work.grid * uint64_t{10'000};
  return name.find("lasting") != std::string_view::npos ? work.grid * uint64_t{1'000'000}
                                                        : kShortestKernel;
}

bool WaitsAtAGate(CUstream stream, const Work& work) {
  if (releasing || (stream->gated.empty() && NameOf(work) != "gpurec_gate")) return false;
  stream->gated.push_back(work);
  if (NameOf(work) != "gpurec_close") return true;
  const Batch together;
  releasing = true;
  for (const Work& held : std::exchange(stream->gated, {})) Submit(stream, held);
  releasing = false;
  return true;
}

void ScheduleStores(const Work& work) {
  if (work.end == kNever || !NameOf(work).starts_with("gpurec_")) return;
  Stores& stores = TheStores();
  std::call_once(stores.started, [] {
    std::thread([] {
      for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) LandStores();
    }).detach();
  });
  const std::scoped_lock lock(stores.mutex);
  stores.due.emplace(work.end, work);
}

void LandStores() {
  Stores& stores = TheStores();
  const std::scoped_lock lock(stores.mutex);
  for (auto& due = stores.due; !due.empty() && due.begin()->first <= Now(); due.erase(due.begin()))
    Land(due.begin()->second);
}

}  // namespace stand_in

using namespace stand_in;

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value,
                              unsigned flags) {
  if (flags != 0 || Mode("no_stores")) return CUDA_ERROR_NOT_SUPPORTED;
  Work store{.name = kStore, .arguments = {0, 0, 0, 0, address, value}};
  store.end = FreeAt(stream) == kNever ? kNever : std::max(FreeAt(stream), Now());
  ScheduleStores(store);
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void* /*p*/, size_t /*bytesize*/, unsigned /*Flags*/) {
  return CUDA_SUCCESS;
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned /*Flags*/) {
  return Give(address, reinterpret_cast<CUdeviceptr>(host));
}
CUresult cuMemGetInfo(size_t* free, size_t* total) { return Give(free, *total = size_t{1} << 30); }

CUresult cuFuncLoad(CUfunction /*function*/) { return CUDA_SUCCESS; }
CUresult cuFuncGetName(const char** name, CUfunction function) {
  return Give(name, reinterpret_cast<const char*>(function));
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction /*hfunc*/) {
  return Give(value, attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 16 : 0);
}

// It has no libraries, and so no kernels but functions.
CUresult cuKernelGetName(const char** /*name*/, CUkernel /*hfunc*/) {
  return CUDA_ERROR_INVALID_HANDLE;
}
CUresult cuKernelGetFunction(CUfunction* /*pFunc*/, CUkernel /*kernel*/) {
  return CUDA_ERROR_INVALID_HANDLE;
}
