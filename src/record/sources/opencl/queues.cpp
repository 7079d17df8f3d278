// Switches profiling on in every queue, and answers the program as if we had not.

#include <utility>

#include "record/sources/opencl/tracer.h"

namespace gpurec::opencl {
namespace {

constexpr cl_command_queue_properties kProfiling = CL_QUEUE_PROFILING_ENABLE;

// Nothing is switched on for a program that asks for it itself, or in a queue on the device.
bool NeedsProfiling(cl_command_queue_properties bits) {
  return (bits & (kProfiling | CL_QUEUE_ON_DEVICE)) == 0;
}

QueueProperties CopyList(const cl_queue_properties* list) {
  if (list == nullptr) return {};
  const cl_queue_properties* end = list;
  while (*end != 0) end += 2;
  return {list, end + 1};
}

std::optional<QueueProperties> WithProfiling(QueueProperties list) {
  for (size_t key = 0; key + 1 < list.size(); key += 2) {
    if (list[key] != CL_QUEUE_PROPERTIES) continue;
    if (!NeedsProfiling(list[key + 1])) return std::nullopt;
    list[key + 1] |= kProfiling;
    return list;
  }
  if (list.empty()) list.push_back(0);
  list.insert(list.begin(), {CL_QUEUE_PROPERTIES, kProfiling});
  return list;
}

std::optional<Disguise> DisguiseOf(cl_command_queue queue) noexcept {
  std::optional<Disguise> disguise;
  if (Tracer* tracer = Tracer::Current()) {
    recorder::Guarded(tracer->recorder(), [&] { disguise = tracer->catalog().DisguiseOf(queue); });
  }
  return disguise;
}

// `profiled(disguise)` tries for a queue with profiling. If it gives none, the program gets what
// `plain()` gives, errors included, and the work on that queue is timed only if it asked for that.
template <class Profiled, class Plain>
cl_command_queue Create(cl_int* status, Profiled profiled, Plain plain) {
  Tracer* tracer = Tracer::Start();
  if (tracer == nullptr) return plain();
  cl_command_queue queue = nullptr;
  std::optional<Disguise> disguise;
  recorder::Guarded(tracer->recorder(), [&] { queue = profiled(disguise.emplace()); });
  if (queue == nullptr) {
    disguise.reset();
    queue = plain();
  } else if (status != nullptr) {
    *status = CL_SUCCESS;
  }
  if (queue != nullptr) {
    recorder::Guarded(tracer->recorder(),
                      [&] { tracer->catalog().Add(queue, std::move(disguise)); });
  }
  return queue;
}

cl_command_queue CreateQueue(cl_context context, cl_device_id device,
                             cl_command_queue_properties bits, cl_int* status) {
  return Create(
      status,
      [&](Disguise& /*disguise*/) -> cl_command_queue {
        if (!NeedsProfiling(bits)) return nullptr;
        return next.clCreateCommandQueue(context, device, bits | kProfiling, nullptr);
      },
      [&] { return next.clCreateCommandQueue(context, device, bits, status); });
}

cl_command_queue CreateQueueWithProperties(cl_context context, cl_device_id device,
                                           const cl_queue_properties* list, cl_int* status) {
  return Create(
      status,
      [&](Disguise& disguise) -> cl_command_queue {
        const auto profiled = WithProfiling(disguise.properties.emplace(CopyList(list)));
        if (!profiled) return nullptr;
        return next.clCreateCommandQueueWithProperties(context, device, profiled->data(), nullptr);
      },
      [&] { return next.clCreateCommandQueueWithProperties(context, device, list, status); });
}

cl_int GetQueueInfo(cl_command_queue queue, cl_command_queue_info what, size_t size, void* value,
                    size_t* size_out) {
  const bool telling = what == CL_QUEUE_PROPERTIES || what == CL_QUEUE_PROPERTIES_ARRAY;
  const std::optional<Disguise> disguise = telling ? DisguiseOf(queue) : std::nullopt;
  if (disguise && what == CL_QUEUE_PROPERTIES_ARRAY && disguise->properties) {
    size_t unused = 0;  // A driver from before OpenCL 3 does not know this question.
    const cl_int status = next.clGetCommandQueueInfo(queue, what, 0, nullptr, &unused);
    if (status != CL_SUCCESS) return status;
    return Answer(std::as_bytes(std::span(*disguise->properties)), size, value, size_out);
  }
  const cl_int status = next.clGetCommandQueueInfo(queue, what, size, value, size_out);
  if (disguise && what == CL_QUEUE_PROPERTIES && status == CL_SUCCESS && value != nullptr) {
    *static_cast<cl_command_queue_properties*>(value) &= ~kProfiling;
  }
  return status;
}

// OpenCL 1.0 lets a program switch profiling later.
cl_int SetQueueProperty(cl_command_queue queue, cl_command_queue_properties bits, cl_bool enable,
                        cl_command_queue_properties* old_bits) {
  const bool disguised = DisguiseOf(queue).has_value();
  const cl_int status = next.clSetCommandQueueProperty(queue, bits, enable, old_bits);
  if (status != CL_SUCCESS || !disguised) return status;
  if (old_bits != nullptr) *old_bits &= ~kProfiling;
  if ((bits & kProfiling) != 0) Tracer::Current()->catalog().DropDisguise(queue);
  return status;
}

cl_int GetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t size, void* value,
                             size_t* size_out) {
  const auto queue = Ask<cl_command_queue>(next.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
  if (queue && DisguiseOf(*queue)) return CL_PROFILING_INFO_NOT_AVAILABLE;
  return next.clGetEventProfilingInfo(event, what, size, value, size_out);
}

// Our hold on its finished events must not keep a queue or a context alive.
template <auto kRelease, class Handle>
cl_int Release(Handle handle) {
  if (Tracer* tracer = Tracer::Current()) tracer->Harvest();
  return (next.*kRelease)(handle);
}

}  // namespace

void InterceptQueues(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = CreateQueue;
  table.clCreateCommandQueueWithProperties = CreateQueueWithProperties;
  table.clGetCommandQueueInfo = GetQueueInfo;
  table.clSetCommandQueueProperty = SetQueueProperty;
  table.clGetEventProfilingInfo = GetEventProfilingInfo;
  table.clReleaseCommandQueue = Release<&cl_icd_dispatch::clReleaseCommandQueue>;
  table.clReleaseContext = Release<&cl_icd_dispatch::clReleaseContext>;
}

}  // namespace gpurec::opencl
