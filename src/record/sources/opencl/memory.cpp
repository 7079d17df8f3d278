// Records buffers, images and shared virtual memory.

#include <tuple>

#include "record/sources/opencl/tracer.h"

namespace gpurec::opencl {
namespace {

using event::Memory;

bool IsForWantOfRoom(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
         status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE ||
         status == CL_INVALID_IMAGE_SIZE;
}

// The driver says when the last reference, of the program's or of a command's, has gone.
void CL_CALLBACK OnDestroyed(cl_mem object, void* owner) {
  Tracer* tracer = Tracer::Current();
  if (tracer != owner) return;  // In a forked child.
  recorder::Guarded(tracer->recorder(),
                    [&] { tracer->objects().Release(reinterpret_cast<uintptr_t>(object)); });
}

// `asked` is 0 if the call does not say how many bytes it wants.
void Record(Tracer& tracer, const char* kind, cl_context context, cl_mem_flags flags,
            uint64_t asked, cl_mem object, cl_int status) {
  if (object == nullptr &&
      (!IsForWantOfRoom(status) || (status == CL_INVALID_BUFFER_SIZE && asked == 0)))
    return;
  // An image may be only a view of a buffer.
  if (object != nullptr &&
      Ask<cl_mem>(next.clGetMemObjectInfo, object, CL_MEM_ASSOCIATED_MEMOBJECT).value_or(nullptr) !=
          nullptr) {
    return;
  }
  const bool on_host = (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) != 0;
  const event::PoolId pool = tracer.pools().Find(
      std::string(on_host ? "OpenCL host " : "OpenCL ") + kind, tracer.catalog().DeviceOf(context),
      on_host ? Memory::kHost : Memory::kDevice);
  if (object == nullptr) {
    tracer.recorder().FailToAllocate(pool, asked);
    return;
  }
  tracer.objects().Add(pool, reinterpret_cast<uintptr_t>(object),
                       Ask<size_t>(next.clGetMemObjectInfo, object, CL_MEM_SIZE).value_or(asked));
  next.clSetMemObjectDestructorCallback(object, OnDestroyed, &tracer);
}

// Stands in for an entry that makes an object. Its flags and its size are the arguments after the
// context at these positions; an image has no size.
template <auto kEntry, size_t kFlags, size_t kSize = SIZE_MAX, class... Args>
cl_mem Create(cl_context context, Args... args) {
  std::tuple<Args...> arguments(args...);
  cl_int own_status = CL_SUCCESS;
  auto& status = std::get<cl_int*>(arguments);
  if (status == nullptr) status = &own_status;
  cl_mem object =
      std::apply([&](Args... rest) { return (next.*kEntry)(context, rest...); }, arguments);
  if (Tracer* tracer = Tracer::Start()) {
    uint64_t asked = 0;
    if constexpr (kSize != SIZE_MAX) asked = std::get<kSize>(arguments);
    recorder::Guarded(tracer->recorder(), [&] {
      Record(*tracer, kSize != SIZE_MAX ? "buffers" : "images", context,
             std::get<kFlags>(arguments), asked, object, *status);
    });
  }
  return object;
}

void* AllocateShared(cl_context context, cl_svm_mem_flags flags, size_t bytes, cl_uint alignment) {
  void* address = next.clSVMAlloc(context, flags, bytes, alignment);
  Tracer* tracer = bytes != 0 && context != nullptr ? Tracer::Start() : nullptr;
  if (tracer == nullptr) return address;
  recorder::Guarded(tracer->recorder(), [&] {
    const event::PoolId pool =
        tracer->pools().Find("OpenCL SVM", tracer->catalog().DeviceOf(context), Memory::kManaged);
    if (address != nullptr) {
      tracer->shared_memory().Add(pool, reinterpret_cast<uintptr_t>(address), bytes);
    } else {
      tracer->recorder().FailToAllocate(pool, bytes);
    }
  });
  return address;
}

void ReleaseShared(const void* address) {
  Tracer* tracer = Tracer::Current();
  if (tracer == nullptr || address == nullptr) return;
  recorder::Guarded(tracer->recorder(),
                    [&] { tracer->shared_memory().Release(reinterpret_cast<uintptr_t>(address)); });
}

void FreeShared(cl_context context, void* address) {
  ReleaseShared(address);
  next.clSVMFree(context, address);
}

// With a function of its own, the program frees the memory itself.
cl_int EnqueueFreeShared(cl_command_queue queue, cl_uint count, void** addresses,
                         void(CL_CALLBACK* free)(cl_command_queue, cl_uint, void**, void*),
                         void* argument, cl_uint waits, const cl_event* wait_list,
                         cl_event* event) {
  if (free == nullptr && addresses != nullptr) {
    for (const void* address : std::span(addresses, count)) ReleaseShared(address);
  }
  return next.clEnqueueSVMFree(queue, count, addresses, free, argument, waits, wait_list, event);
}

}  // namespace

void InterceptMemory(cl_icd_dispatch& table) {
  using Table = cl_icd_dispatch;
  table.clCreateBuffer = Create<&Table::clCreateBuffer, 0, 1>;
  table.clCreateImage = Create<&Table::clCreateImage, 0>;
  table.clCreateImage2D = Create<&Table::clCreateImage2D, 0>;
  table.clCreateImage3D = Create<&Table::clCreateImage3D, 0>;
  table.clCreateBufferWithProperties = Create<&Table::clCreateBufferWithProperties, 1, 2>;
  table.clCreateImageWithProperties = Create<&Table::clCreateImageWithProperties, 1>;
  table.clSVMAlloc = AllocateShared;
  table.clSVMFree = FreeShared;
  table.clEnqueueSVMFree = EnqueueFreeShared;
}

}  // namespace gpurec::opencl
