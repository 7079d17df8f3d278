// A stand-in for libcuda.so.1. Work takes real time, as LengthOf says, in order on its stream.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "stand_ins/cuda/handles.h"

using stand_in::Work;

namespace stand_in {

Hooks& TheHooks() {
  static Hooks hooks;
  return hooks;
}

uint64_t Now() {
  if (TheHooks().clock != nullptr) return TheHooks().clock();
  return static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
}

// A tool that attaches late sets the clock back by decades, and what was queued is then long over.
uint64_t FreeAt(CUstream stream) {
  constexpr uint64_t kYear = uint64_t{365} * 24 * 3600 * 1'000'000'000;
  return stream->free_at != kNever && stream->free_at > Now() + kYear ? 0 : stream->free_at;
}

uint32_t StreamNumber(CUstream stream) { return stream->number; }

namespace {

constexpr size_t kDeepStack = 32768;

std::array<CUctx_st, 2> contexts;  // One for each device.
thread_local CUcontext current_context = contexts.data();
thread_local CUcontext pushed_over = nullptr;
std::atomic<uint32_t> correlations = 0;
thread_local uint32_t correlation = 0;  // Of the call that this thread is in.
std::atomic<bool> doomed = false;       // A kernel that will fault has been launched,
std::atomic<bool> faulted = false;      // and a wait has got as far as that.
std::atomic<size_t> stack_limit = 1024;

bool IsNamed(const Work& work, std::string_view start) {
  return work.name != nullptr && std::string_view(work.name).starts_with(start);
}

CUresult FaultStatus() {
  const char* number = std::getenv("STAND_IN_FAULT");
  return number != nullptr ? static_cast<CUresult>(std::stoi(number)) : CUDA_ERROR_ILLEGAL_ADDRESS;
}

}  // namespace

CUcontext TheContext() { return current_context; }
uint32_t DeviceOf(CUcontext context) { return context == &contexts[1] ? 1 : 0; }

CUresult Query(uint64_t time) {
  const bool reached = time <= Now();
  LandStores();
  if (reached) return CUDA_SUCCESS;
  if (!doomed || time != kNever) return CUDA_ERROR_NOT_READY;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  LandStores();
  faulted = true;
  return FaultStatus();
}

void Notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (TheHooks().callback != nullptr) TheHooks().callback(domain, id, data);
}

CUresult Call(CUpti_CallbackId id, const void* parameters, const char* symbol,
              const std::function<CUresult()>& body) {
  uint64_t scratch = 0xdeadbeef;
  CUresult result = CUDA_ERROR_UNKNOWN;
  // A call that a callback makes is reported too, under the number of the call that it is in.
  const uint32_t outer = correlation;
  if (outer == 0) correlation = correlations += 3;  // Calls that nobody watches use numbers too.
  const bool kernel = id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                          .functionName = kernel ? "cuLaunchKernel" : symbol,
                          .functionParams = parameters,
                          .functionReturnValue = &result,
                          .symbolName = kernel ? symbol : nullptr,
                          .context = current_context,
                          .correlationData = &scratch,
                          .correlationId = correlation};
  Notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  const auto launching = kernel ? TheHooks().launching : nullptr;
  if (launching != nullptr) launching(true);
  result = faulted ? FaultStatus() : body();
  if (launching != nullptr) launching(false);
  data.callbackSite = CUPTI_API_EXIT;
  Notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  correlation = outer;
  return result;
}

CUresult Submit(CUstream stream, Work work) {
  if (stream->capture != nullptr) {
    AddNode(stream->capture, {work});
    return CUDA_SUCCESS;
  }
  if (WaitsAtAGate(stream, work)) return CUDA_SUCCESS;
  if (IsNamed(work, "deep") && stack_limit.exchange(kDeepStack) < kDeepStack) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (IsNamed(work, "fault")) doomed = true;
  const bool spins = doomed || IsNamed(work, "spin") ||
                     (IsNamed(work, "nccl") && !IsNamed(work, "ncclDevKernel_Generic"));
  work.correlation = correlation;
  work.device = DeviceOf(stream->context);
  work.stream = stream->number;
  work.start = std::max((Batch::time != 0 ? Batch::time : Now()) + 2000, FreeAt(stream));
  work.end = stream->free_at = spins || work.start == kNever ? kNever : work.start + LengthOf(work);
  ScheduleStores(work);
  if (TheHooks().submitted != nullptr) TheHooks().submitted(work);
  return CUDA_SUCCESS;
}

namespace {

void* HostAddress(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

CUresult Copy(CUstream stream, void* to, const void* from, size_t bytes,
              CUpti_ActivityMemcpyKind direction) {
  std::memcpy(to, from, bytes);
  return Submit(stream,
                {.kind = CUPTI_ACTIVITY_KIND_MEMCPY, .bytes = bytes, .direction = direction});
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

CUresult cuInit(unsigned /*Flags*/) {
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    void* library = dlopen(path, RTLD_NOW);
    void* entry = library != nullptr ? dlsym(library, "InitializeInjection") : nullptr;
    if (entry != nullptr && reinterpret_cast<int (*)()>(entry)() == 0) return CUDA_ERROR_UNKNOWN;
  }
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  return Give(version, Mode("old_driver") ? 12080 : 13000);
}
CUresult cuDeviceGetCount(int* count) { return Give(count, 1); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*dev*/) { return Give(bytes, size_t{1} << 30); }
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return Give(uuid, {{1, 2, static_cast<char>(3 + device)}});
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Give(context, &contexts.at(static_cast<size_t>(device)));
}
CUresult cuCtxSetCurrent(CUcontext context) { return Give(&current_context, context); }
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return TRACED(cuModuleLoadData, Give(module, {}), module, image);
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*dev*/) {
  std::strncpy(name, Mode("on_mig") ? "Stand-in GPU MIG 1g.10gb" : "Stand-in GPU",
               static_cast<size_t>(length));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*dev*/) {
  return Give(value, attribute == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR ? 2048 : 4);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice /*dev*/, unsigned* flags, int* active) {
  *flags = 0;
  return Give(active, 1);
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return Give(device, static_cast<int>(DeviceOf(current_context)));
}
CUresult cuCtxGetCurrent(CUcontext* context) { return Give(context, current_context); }
CUresult cuCtxPushCurrent(CUcontext context) {
  return Give(&pushed_over, std::exchange(current_context, context));
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  return Give(context, std::exchange(current_context, pushed_over));
}
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return Give<unsigned long long>(id, 1 + DeviceOf(context != nullptr ? context : current_context));
}

// As in the driver, it gives the address of the function that is exported with the latest suffix.
CUresult cuGetProcAddress(const char* name, void** function, int /*cudaVersion*/,
                          cuuint64_t /*flags*/, CUdriverProcAddressQueryResult* /*symbolStatus*/) {
  const std::map<std::string_view, void*> known{
      {"cuGetProcAddress", reinterpret_cast<void*>(cuGetProcAddress)},
      {"cuLaunchKernel", reinterpret_cast<void*>(cuLaunchKernel)},
      {"cuMemAlloc", reinterpret_cast<void*>(cuMemAlloc)}};
  return Give(function, known.contains(name) ? known.at(name) : nullptr);
}

CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  NoteCallThatCapturesForbid();
  return TRACED(cuCtxGetLimit, Give(value, stack_limit.load()), value, limit);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuCtxSetLimit, cuCtxSetLimit_params{limit, value}, nullptr,
             [&] {
               stack_limit = value;
               return CUDA_SUCCESS;
             });
}

extern "C" CUresult cuProfilerStart() {
  return Call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, nullptr, nullptr,
              [] { return CUDA_SUCCESS; });
}

extern "C" CUresult cuProfilerStop() {
  return Call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, nullptr, nullptr,
              [] { return CUDA_SUCCESS; });
}

// A function is its name. Its code is loaded when it is first asked for.
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>();
  const std::scoped_lock lock(mutex);
  const auto [kept, first] = names.insert(name);
  *function = reinterpret_cast<CUfunction>(const_cast<char*>(kept->c_str()));
  if (!first || !Mode("slow_loads")) return CUDA_SUCCESS;
  return TRACED(cuModuleGetFunction,
                (std::this_thread::sleep_for(std::chrono::milliseconds(1)), CUDA_SUCCESS), function,
                module, name);
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*Flags*/) {
  static std::atomic<uint32_t> numbers = 12;
  return Give(stream, new CUstream_st{.context = current_context, .number = ++numbers});
}

CUresult cuStreamDestroy(CUstream stream) {
  const CUpti_ResourceData data{.context = current_context, .resourceHandle = {stream}};
  Notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, &data);
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  return TRACED(cuStreamQuery, Query(FreeAt(stream)), stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto wait = [&] {
    CUresult status{};
    while ((status = Query(FreeAt(stream))) == CUDA_ERROR_NOT_READY) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    TrimPools();
    return status;
  };
  return TRACED(cuStreamSynchronize, wait(), stream);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid, unsigned /*gridDimY*/,
                        unsigned /*gridDimZ*/, unsigned block, unsigned /*blockDimY*/,
                        unsigned /*blockDimZ*/, unsigned /*sharedMemBytes*/, CUstream stream,
                        void** arguments, void** /*extra*/) {
  const auto* name = reinterpret_cast<const char*>(function);
  return Api(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, cuLaunchKernel_params{.hStream = stream}, name,
             [&] {
               if (block > 1024) return CUDA_ERROR_INVALID_VALUE;
               return Submit(stream, KernelWork(function, grid, block, arguments));
             });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuMemsetD8Async,
             cuMemsetD8Async_params{to, byte, bytes, stream}, nullptr, [&] {
               std::memset(HostAddress(to), byte, bytes);
               return Submit(stream, {.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes});
             });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2,
             cuMemcpyHtoDAsync_v2_params{to, from, bytes, stream}, nullptr, [&] {
               return Copy(stream, HostAddress(to), from, bytes, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
             });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2,
             cuMemcpyDtoHAsync_v2_params{to, from, bytes, stream}, nullptr, [&] {
               return Copy(stream, to, HostAddress(from), bytes, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
             });
}
