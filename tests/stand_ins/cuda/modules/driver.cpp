// Kernels run only when their context is synchronised, so a drain that does not wait misses them.
// Libraries load lazily.

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "stand_ins/cuda/modules/modules.h"

using namespace stand_in;

// NOLINTBEGIN(readability-identifier-naming): cuda.h names these.
struct CUmod_st {
  CUcontext context;
  std::string image;
  uint32_t id;
  int file = memfd_create("module", MFD_CLOEXEC);
  void* library = nullptr;
};
struct CUlib_st {
  std::string image;
  std::map<CUcontext, CUmodule> modules;
};
// NOLINTEND(readability-identifier-naming)

namespace {

struct Context {
  CUdevice device;
  std::vector<std::function<void()>> queue;
  bool faulted = false;
};

// A function has a module, and a kernel a library.
struct Function {
  std::string name;
  CUmodule module = nullptr;
  CUlibrary library = nullptr;
};

struct State {
  std::recursive_mutex mutex;
  std::list<CUmodule> modules;
  std::list<CUlibrary> libraries;
  uint32_t loads = 0;
};

State& state = *new State();  // NOLINT(bugprone-throwing-static-initialization)
std::atomic<bool> shut_down = false;
std::atomic<uint32_t> correlations = 1 << 20;  // Apart from those of the plain stand-in.
thread_local uint32_t correlation = 0;
thread_local CUcontext current = nullptr;
thread_local CUcontext below = nullptr;  // What a push has covered. One is enough for a drain.

Context& Of(CUcontext context) { return *reinterpret_cast<Context*>(context); }
Function& Of(CUfunction function) { return *reinterpret_cast<Function*>(function); }

template <class T>
CUresult Give(T* out, T value) {
  *out = value;
  return CUDA_SUCCESS;
}

void Notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (TheHooks().callback != nullptr) TheHooks().callback(domain, id, data);
}

// The lock is held over resource callbacks, and not over those of calls.
template <class Parameters, class Body>
CUresult Api(CUpti_CallbackId id, const Parameters& parameters, Body body,
             const char* symbol = nullptr) {
  uint64_t scratch = 0;
  CUresult result = CUDA_ERROR_UNKNOWN;
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                          .functionParams = &parameters,
                          .functionReturnValue = &result,
                          .symbolName = symbol,
                          .context = current,
                          .correlationData = &scratch,
                          .correlationId = correlation = ++correlations};
  Notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  {
    const std::scoped_lock lock(state.mutex);
    result = body();
  }
  data.callbackSite = CUPTI_API_EXIT;
  Notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  return result;
}

void Announce(CUpti_CallbackId id, CUmodule module) {
  CUpti_ModuleResourceData cubin{module->id, module->image.size(), module->image.data()};
  const CUpti_ResourceData data{.context = module->context, .resourceDescriptor = &cubin};
  Notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

std::string ImageAt(const void* image) {
  Elf64_Ehdr header{};
  std::memcpy(&header, image, sizeof(header));
  return {static_cast<const char*>(image), header.e_shoff + (header.e_shnum * sizeof(Elf64_Shdr))};
}

CUmodule Load(std::string image) {
  auto* module = new CUmod_st{current, std::move(image), ++state.loads};
  const std::string path = "/proc/self/fd/" + std::to_string(module->file);
  std::ofstream(path) << module->image;
  module->library = dlopen(path.c_str(), RTLD_NOW);
  if (module->library == nullptr) throw std::runtime_error(dlerror());
  Announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, state.modules.emplace_back(module));
  return module;
}

CUmodule ModuleOf(CUlibrary library) {
  CUmodule& module = library->modules[current];
  return module != nullptr ? module : module = Load(library->image);
}

CUresult Finish(CUcontext context) {
  for (const auto& work : std::exchange(Of(context).queue, {})) work();
  return Of(context).faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult Unload(CUmodule module) {
  Finish(module->context);
  Announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module);
  dlclose(module->library);
  close(module->file);
  state.modules.remove(module);
  delete module;
  return CUDA_SUCCESS;
}

}  // namespace

CUcontext stand_in::Current() { return current; }

CUresult cuGetErrorName(CUresult result, const char** name) {
  return Give(name, result == CUDA_ERROR_ILLEGAL_ADDRESS ? +"CUDA_ERROR_ILLEGAL_ADDRESS"
                                                         : +"CUDA_ERROR_UNKNOWN");
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return Give(uuid, {{1, static_cast<char>(device)}});
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (attribute != CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return Give(value, 0);
  return Give(value, device == 1 && Mode("mixed") ? 8 : 9);
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* /*ctxCreateParams*/, unsigned /*flags*/,
                     CUdevice device) {
  [[maybe_unused]] static const int registered = std::atexit([] { shut_down = true; });
  return Give(context, current = reinterpret_cast<CUcontext>(new Context{device}));
}

CUresult cuCtxDestroy(CUcontext context) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy_v2, cuCtxDestroy_v2_params{context}, [&] {
    const CUpti_ResourceData data{.context = context};
    Notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &data);
    for (CUlibrary library : state.libraries) library->modules.erase(context);
    for (CUmodule module : std::list(state.modules)) {
      if (module->context == context) Unload(module);
    }
    delete &Of(context);
    return Give(&current, {});
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) { return Give(context, current); }
CUresult cuCtxGetDevice(CUdevice* device) { return Give(device, Of(current).device); }

CUresult cuCtxPushCurrent(CUcontext context) {
  if (shut_down) return CUDA_ERROR_DEINITIALIZED;
  return Give(&below, std::exchange(current, context));
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return Give(context, std::exchange(current, std::exchange(below, nullptr)));
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* /*mode*/) { return CUDA_SUCCESS; }

CUresult cuCtxSynchronize() {
  while (Mode("stuck")) pause();
  const std::scoped_lock lock(state.mutex);
  return Finish(current);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream /*hStream*/) {
  if (Of(current).faulted) return CUDA_ERROR_ILLEGAL_ADDRESS;
  std::memcpy(to, reinterpret_cast<void*>(from), bytes);  // NOLINT(performance-no-int-to-ptr)
  return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuModuleLoad, cuModuleLoad_params{module, path}, [&] {
    std::ifstream file(path);
    return Give(module, Load({std::istreambuf_iterator<char>(file), {}}));
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData, cuModuleLoadData_params{module, image},
             [&] { return Give(module, Load(ImageAt(image))); });
}

CUresult cuModuleUnload(CUmodule module) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuModuleUnload, cuModuleUnload_params{module},
             [&] { return Unload(module); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return Give(function, reinterpret_cast<CUfunction>(new Function{name, module}));
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  void* variable = dlsym(module->library, name);
  Dl_info info{};
  void* symbol = nullptr;
  if (dladdr1(variable, &info, &symbol, RTLD_DL_SYMENT) == 0) return CUDA_ERROR_NOT_FOUND;
  *bytes = static_cast<const Elf64_Sym*>(symbol)->st_size;
  return Give(address, reinterpret_cast<CUdeviceptr>(variable));
}

// An older runtime loads its code by a private call, which has no callback.
CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* /*jitOptions*/,
                           void** /*jitOptionsValues*/, unsigned /*numJitOptions*/,
                           CUlibraryOption* /*libraryOptions*/, void** /*libraryOptionValues*/,
                           unsigned /*numLibraryOptions*/) {
  return Api(Mode("private_load") ? CUPTI_DRIVER_TRACE_CBID_INVALID
                                  : CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadData,
             cuLibraryLoadData_params{library, image}, [&] {
               return Give(library, state.libraries.emplace_back(new CUlib_st{ImageAt(image)}));
             });
}

CUresult cuLibraryUnload(CUlibrary library) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuLibraryUnload, cuLibraryUnload_params{library}, [&] {
    for (const auto& [context, module] : library->modules) Unload(module);
    state.libraries.remove(library);
    delete library;
    return CUDA_SUCCESS;
  });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return Give(kernel, reinterpret_cast<CUkernel>(new Function{.name = name, .library = library}));
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* bytes, CUlibrary library,
                            const char* name) {
  const std::scoped_lock lock(state.mutex);
  return cuModuleGetGlobal(address, bytes, ModuleOf(library), name);
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  const std::scoped_lock lock(state.mutex);
  const Function& given = Of(reinterpret_cast<CUfunction>(kernel));
  if (given.library == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  return cuModuleGetFunction(function, ModuleOf(given.library), given.name.c_str());
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  if (Of(function).module == nullptr || Mode("opaque_kernels")) return CUDA_ERROR_INVALID_HANDLE;
  return Give(module, Of(function).module);
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned /*gridDimY*/,
                        unsigned /*gridDimZ*/, unsigned threads, unsigned /*blockDimY*/,
                        unsigned /*blockDimZ*/, unsigned /*sharedMemBytes*/, CUstream stream,
                        void** parameters, void** /*extra*/) {
  const Function& given = Of(function);
  const auto launch = [&] {
    CUmodule module = given.module != nullptr ? given.module : ModuleOf(given.library);
    const auto kernel = reinterpret_cast<Kernel>(dlsym(module->library, given.name.c_str()));
    void* argument = *static_cast<void**>(parameters[0]);
    Context& context = Of(current);
    CountInstructions(module->image, given.name, blocks * threads);
    if (TheHooks().submitted != nullptr) {
      TheHooks().submitted({.name = given.name.c_str(),
                            .correlation = correlation,
                            .stream = StreamNumber(stream),
                            .start = Now(),
                            .end = Now()});
    }
    context.queue.emplace_back([=, &context] {
      context.faulted |= argument == nullptr;
      if (!context.faulted) RunGrid(kernel, argument, blocks, threads);
    });
    return CUDA_SUCCESS;
  };
  return Api(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
             cuLaunchKernel_params{.f = function, .hStream = stream}, launch, given.name.c_str());
}

// All that the host's side of a translation unit asks of the runtime, unless it launches a kernel.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void* __cudaRegisterFatBinary() { return nullptr; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterFunction() {}
}
// NOLINTEND(bugprone-reserved-identifier)
