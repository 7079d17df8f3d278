// Records the calls that enqueue work, and those that wait for it.

#include <tuple>
#include <type_traits>

#include "record/sources/opencl/tracer.h"

namespace gpurec::opencl {
namespace {

using event::Memory;
using event::OpKind;
using Size = const size_t*;

// What the describers below are told, and how they answer.
struct Context {
  Tracer& tracer;
  const Queue& queue;
  const char* name;  // The call's, without "clEnqueue".

  Work Move(OpKind kind, Memory from, Memory to, uint64_t bytes, cl_bool blocking) const {
    event::Transfer transfer{.bytes = bytes, .kind = kind, .source = from, .destination = to};
    transfer.name = tracer.Intern(name);
    return {.result = transfer, .blocking = blocking != CL_FALSE};
  }
  Work Read(uint64_t bytes, cl_bool blocking) const {
    return Move(OpKind::kCopy, Memory::kDevice, Memory::kHost, bytes, blocking);
  }
  Work Write(uint64_t bytes, cl_bool blocking) const {
    return Move(OpKind::kCopy, Memory::kHost, Memory::kDevice, bytes, blocking);
  }
  Work Copy(uint64_t bytes) const {
    return Move(OpKind::kCopy, Memory::kDevice, Memory::kDevice, bytes, CL_FALSE);
  }
  Work Fill(uint64_t bytes) const {
    return Move(OpKind::kFill, Memory::kUnknown, Memory::kDevice, bytes, CL_FALSE);
  }
  // Maps, migrations and SVM: the driver decides what moves where.
  Work Share(uint64_t bytes = 0, cl_bool blocking = CL_FALSE) const {
    return Move(OpKind::kCopy, Memory::kUnknown, Memory::kUnknown, bytes, blocking);
  }
};

uint64_t Volume(Size region) { return region != nullptr ? region[0] * region[1] * region[2] : 0; }

uint64_t ImageBytes(cl_mem image, Size region) {
  if (image == nullptr) return 0;
  return Volume(region) *
         Ask<size_t>(next.clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE).value_or(0);
}

// Stands in for the entry `kEntry` of the dispatch table. `Describe` takes a Context and the
// arguments after the queue. Every such call has one cl_event*, and the maps one cl_int*.
template <auto kEntry, class Describe>
struct Interceptor;

template <class Return, class... Args,
          Return (*cl_icd_dispatch::*kEntry)(cl_command_queue, Args...), class Describe>
struct Interceptor<kEntry, Describe> {
  static inline const char* call = nullptr;

  static Return Enqueue(cl_command_queue queue, Args... args) {
    Tracer* tracer = Tracer::Start();
    if (tracer == nullptr) return (next.*kEntry)(queue, args...);

    std::tuple<cl_command_queue, Args...> arguments(queue, args...);
    Return result{};
    const auto describe = [&](const Queue& known) {
      return Describe()(Context{*tracer, known, call + std::strlen("clEnqueue")}, args...);
    };
    const auto submit = [&](cl_event* event) {
      std::get<cl_event*>(arguments) = event;
      if constexpr (std::is_pointer_v<Return>) {
        cl_int own_status = CL_SUCCESS;
        auto& status = std::get<cl_int*>(arguments);
        if (status == nullptr) status = &own_status;
        result = std::apply(next.*kEntry, arguments);
        return *status;
      } else {
        return result = std::apply(next.*kEntry, arguments);
      }
    };
    tracer->Enqueue(call, queue, std::get<cl_event*>(arguments), describe, submit);
    return result;
  }
};

template <auto kEntry, class Describe>
void Intercept(cl_icd_dispatch& table, const char* call, Describe /*describe*/) {
  Interceptor<kEntry, Describe>::call = call;
  table.*kEntry = Interceptor<kEntry, Describe>::Enqueue;
}

#define INTERCEPT(call, ...) Intercept<&cl_icd_dispatch::call>(table, #call, __VA_ARGS__)

void InterceptKernels(cl_icd_dispatch& table) {
  INTERCEPT(clEnqueueNDRangeKernel,
            [](Context c, cl_kernel kernel, cl_uint axes, Size, Size global, Size local, auto...) {
              return Work{c.tracer.DescribeKernel(c.queue, kernel, axes, global, local)};
            });
  INTERCEPT(clEnqueueTask, [](Context c, cl_kernel kernel, auto...) {
    const size_t one = 1;
    return Work{c.tracer.DescribeKernel(c.queue, kernel, 1, &one, &one)};
  });
  INTERCEPT(clEnqueueNativeKernel, [](Context c, auto...) {
    event::Kernel kernel;
    kernel.name = c.tracer.Intern(c.name);
    return Work{kernel};
  });
}

// clang-format off
void InterceptBuffers(cl_icd_dispatch& table) {
  INTERCEPT(clEnqueueReadBuffer, [](Context c, cl_mem, cl_bool block, size_t, size_t bytes, auto...) {
    return c.Read(bytes, block); });
  INTERCEPT(clEnqueueWriteBuffer, [](Context c, cl_mem, cl_bool block, size_t, size_t bytes, auto...) {
    return c.Write(bytes, block); });
  INTERCEPT(clEnqueueCopyBuffer, [](Context c, cl_mem, cl_mem, size_t, size_t, size_t bytes, auto...) {
    return c.Copy(bytes); });
  INTERCEPT(clEnqueueFillBuffer, [](Context c, cl_mem, const void*, size_t, size_t, size_t bytes, auto...) {
    return c.Fill(bytes); });
  INTERCEPT(clEnqueueReadBufferRect, [](Context c, cl_mem, cl_bool block, Size, Size, Size region, auto...) {
    return c.Read(Volume(region), block); });
  INTERCEPT(clEnqueueWriteBufferRect, [](Context c, cl_mem, cl_bool block, Size, Size, Size region, auto...) {
    return c.Write(Volume(region), block); });
  INTERCEPT(clEnqueueCopyBufferRect, [](Context c, cl_mem, cl_mem, Size, Size, Size region, auto...) {
    return c.Copy(Volume(region)); });
  INTERCEPT(clEnqueueMapBuffer, [](Context c, cl_mem, cl_bool block, cl_map_flags, size_t, size_t bytes, auto...) {
    return c.Share(bytes, block); });
  INTERCEPT(clEnqueueUnmapMemObject, [](Context c, auto...) { return c.Share(); });
  INTERCEPT(clEnqueueMigrateMemObjects, [](Context c, auto...) { return c.Share(); });
}

void InterceptImages(cl_icd_dispatch& table) {
  INTERCEPT(clEnqueueReadImage, [](Context c, cl_mem image, cl_bool block, Size, Size region, auto...) {
    return c.Read(ImageBytes(image, region), block); });
  INTERCEPT(clEnqueueWriteImage, [](Context c, cl_mem image, cl_bool block, Size, Size region, auto...) {
    return c.Write(ImageBytes(image, region), block); });
  INTERCEPT(clEnqueueCopyImage, [](Context c, cl_mem image, cl_mem, Size, Size, Size region, auto...) {
    return c.Copy(ImageBytes(image, region)); });
  INTERCEPT(clEnqueueCopyImageToBuffer, [](Context c, cl_mem image, cl_mem, Size, Size region, auto...) {
    return c.Copy(ImageBytes(image, region)); });
  INTERCEPT(clEnqueueCopyBufferToImage, [](Context c, cl_mem, cl_mem image, size_t, Size, Size region, auto...) {
    return c.Copy(ImageBytes(image, region)); });
  INTERCEPT(clEnqueueFillImage, [](Context c, cl_mem image, const void*, Size, Size region, auto...) {
    return c.Fill(ImageBytes(image, region)); });
  INTERCEPT(clEnqueueMapImage, [](Context c, cl_mem image, cl_bool block, cl_map_flags, Size, Size region, auto...) {
    return c.Share(ImageBytes(image, region), block); });
}

void InterceptSvm(cl_icd_dispatch& table) {
  INTERCEPT(clEnqueueSVMMemcpy, [](Context c, cl_bool block, void*, const void*, size_t bytes, auto...) {
    return c.Share(bytes, block); });
  INTERCEPT(clEnqueueSVMMemFill, [](Context c, void*, const void*, size_t, size_t bytes, auto...) {
    return c.Fill(bytes); });
  INTERCEPT(clEnqueueSVMMap, [](Context c, cl_bool block, cl_map_flags, void*, size_t bytes, auto...) {
    return c.Share(bytes, block); });
  INTERCEPT(clEnqueueSVMUnmap, [](Context c, auto...) { return c.Share(); });
  INTERCEPT(clEnqueueSVMMigrateMem, [](Context c, auto...) { return c.Share(); });
}
// clang-format on

#undef INTERCEPT

cl_int Finish(cl_command_queue queue) {
  const auto submit = [&] { return next.clFinish(queue); };
  Tracer* tracer = Tracer::Current();
  return tracer != nullptr ? tracer->Wait("clFinish", queue, submit) : submit();
}

cl_int WaitForEvents(cl_uint count, const cl_event* events) {
  const auto submit = [&] { return next.clWaitForEvents(count, events); };
  Tracer* tracer = Tracer::Current();
  return tracer != nullptr ? tracer->Wait("clWaitForEvents", nullptr, submit) : submit();
}

}  // namespace

void InterceptCommands(cl_icd_dispatch& table) {
  InterceptKernels(table);
  InterceptBuffers(table);
  InterceptImages(table);
  InterceptSvm(table);
  table.clFinish = Finish;
  table.clWaitForEvents = WaitForEvents;
}

}  // namespace gpurec::opencl
