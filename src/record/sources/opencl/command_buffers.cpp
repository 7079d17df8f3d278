// Records cl_khr_command_buffer. Its functions are handed out by address, so we hand out our own.
// These three have kept their arguments through every revision of the extension; the others have
// not, and are left alone.

#include <string_view>

#include "record/sources/opencl/tracer.h"

namespace gpurec::opencl {
namespace {

constexpr const char* kCreate = "clCreateCommandBufferKHR";
constexpr const char* kAddKernel = "clCommandNDRangeKernelKHR";
constexpr const char* kEnqueue = "clEnqueueCommandBufferKHR";

using AddKernelFunction = cl_int(cl_command_buffer_khr, cl_command_queue, const cl_properties*,
                                 cl_kernel, cl_uint, const size_t*, const size_t*, const size_t*,
                                 cl_uint, const cl_sync_point_khr*, cl_sync_point_khr*,
                                 cl_mutable_command_khr*);
using CreateFunction = cl_command_buffer_khr(cl_uint, const cl_command_queue*, const cl_properties*,
                                             cl_int*);
using EnqueueFunction = cl_int(cl_uint, cl_command_queue*, cl_command_buffer_khr, cl_uint,
                               const cl_event*, cl_event*);

struct CommandBuffer {
  cl_command_queue queue = nullptr;
  cl_platform_id platform = nullptr;
  std::shared_ptr<std::vector<event::Kernel>> kernels;  // Fixed before the first enqueue.
};

// An entry stays until its handle is reused.
struct Known {
  std::mutex mutex;
  std::unordered_map<cl_command_buffer_khr, CommandBuffer> buffers;
};

Known& known() {
  static auto* const instance = new Known();
  return *instance;
}

// What a call goes to when its handle does not tell us the platform.
constinit std::atomic<cl_platform_id> latest_platform = nullptr;

CommandBuffer Find(cl_command_buffer_khr handle) {
  const std::scoped_lock lock(known().mutex);
  const auto found = known().buffers.find(handle);
  return found != known().buffers.end() ? found->second : CommandBuffer();
}

template <class Function>
Function* Real(cl_platform_id platform, const char* name) {
  return reinterpret_cast<Function*>(next.clGetExtensionFunctionAddressForPlatform(
      platform != nullptr ? platform : latest_platform.load(), name));
}

cl_command_buffer_khr Create(cl_uint count, const cl_command_queue* queues,
                             const cl_properties* properties, cl_int* status) {
  CommandBuffer buffer;
  if (count > 0 && queues != nullptr) {
    buffer.queue = queues[0];
    const auto device = Ask<cl_device_id>(next.clGetCommandQueueInfo, queues[0], CL_QUEUE_DEVICE);
    if (device) buffer.platform = PlatformOf(*device);
  }
  auto* create = Real<CreateFunction>(buffer.platform, kCreate);
  if (create == nullptr) create = Real<CreateFunction>(nullptr, kCreate);
  cl_command_buffer_khr handle = create(count, queues, properties, status);
  if (Tracer* tracer = Tracer::Current(); tracer != nullptr && handle != nullptr) {
    recorder::Guarded(tracer->recorder(), [&] {
      buffer.kernels = std::make_shared<std::vector<event::Kernel>>();
      const std::scoped_lock lock(known().mutex);
      known().buffers[handle] = std::move(buffer);
    });
  }
  return handle;
}

cl_int AddKernel(cl_command_buffer_khr handle, cl_command_queue queue,
                 const cl_properties* properties, cl_kernel kernel, cl_uint axes,
                 const size_t* offset, const size_t* global, const size_t* local, cl_uint waits,
                 const cl_sync_point_khr* wait_list, cl_sync_point_khr* sync_point,
                 cl_mutable_command_khr* command) {
  const CommandBuffer buffer = Find(handle);
  const cl_int status = Real<AddKernelFunction>(buffer.platform, kAddKernel)(
      handle, queue, properties, kernel, axes, offset, global, local, waits, wait_list, sync_point,
      command);
  Tracer* tracer = Tracer::Current();
  if (status != CL_SUCCESS || tracer == nullptr || !buffer.kernels) return status;
  recorder::Guarded(tracer->recorder(), [&] {
    event::Kernel described = tracer->DescribeKernel(
        tracer->catalog().Find(buffer.queue).value_or(Queue()), kernel, axes, global, local);
    described.origin = tracer->recorder().Here();
    if (described.origin != event::Origin()) described.origin.flags |= event::Origin::kCaptured;
    const std::scoped_lock lock(known().mutex);
    buffer.kernels->push_back(described);
  });
  return status;
}

cl_int Enqueue(cl_uint count, cl_command_queue* queues, cl_command_buffer_khr handle, cl_uint waits,
               const cl_event* wait_list, cl_event* event) {
  const CommandBuffer buffer = Find(handle);
  const auto submit = [&](cl_event* out) {
    return Real<EnqueueFunction>(buffer.platform, kEnqueue)(count, queues, handle, waits, wait_list,
                                                            out);
  };
  Tracer* tracer = Tracer::Start();
  if (tracer == nullptr) return submit(event);
  const auto describe = [&](const Queue& /*queue*/) {
    event::Transfer whole{.kind = event::OpKind::kGraph};
    whole.name = tracer->Intern("CommandBuffer");
    return Work{.result = whole, .inner = buffer.kernels};
  };
  cl_command_queue queue = count > 0 && queues != nullptr ? queues[0] : buffer.queue;
  return tracer->Enqueue(kEnqueue, queue, event, describe, submit);
}

void* GetExtensionFunction(cl_platform_id platform, const char* name) {
  void* real = next.clGetExtensionFunctionAddressForPlatform(platform, name);
  if (real == nullptr || name == nullptr) return real;
  const std::string_view wanted = name;
  void* ours = nullptr;
  if (wanted == kCreate) ours = reinterpret_cast<void*>(Create);
  if (wanted == kAddKernel) ours = reinterpret_cast<void*>(AddKernel);
  if (wanted == kEnqueue) ours = reinterpret_cast<void*>(Enqueue);
  if (ours == nullptr) return real;
  latest_platform = platform;
  return ours;
}

}  // namespace

void InterceptCommandBuffers(cl_icd_dispatch& table) {
  table.clGetExtensionFunctionAddressForPlatform = GetExtensionFunction;
}

}  // namespace gpurec::opencl
