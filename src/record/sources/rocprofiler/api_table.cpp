#include "record/sources/rocprofiler/api_table.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace gpurec::rocprofiler {
namespace {

// HIP calls one thing by several names, and each function has a struct of its own.
#define GPUREC_TAKE(into, member) \
  if constexpr (requires { (into) = given.member; }) (into) = given.member

template <class Given>
std::optional<uint64_t> CountOf(const Given& given) {
  std::optional<uint64_t> count;
  GPUREC_TAKE(count, size);
  GPUREC_TAKE(count, sizeBytes);
  GPUREC_TAKE(count, ByteCount);
  GPUREC_TAKE(count, count);
  GPUREC_TAKE(count, width * given.height);
  GPUREC_TAKE(count, widthInBytes * given.height);
  GPUREC_TAKE(count, WidthInBytes * given.Height);
  GPUREC_TAKE(count, WidthInBytes * given.Height * given.Depth);
  GPUREC_TAKE(count, extent.width * given.extent.height * given.extent.depth);
  if constexpr (requires { given.extent, given.srcArray; }) {  // Then the width is in elements.
    if (given.srcArray != nullptr || given.dstArray != nullptr) return std::nullopt;
  }
  if constexpr (requires { given.sizes; }) {
    if (given.sizes != nullptr) count = std::reduce(given.sizes, given.sizes + given.count);
  }
  return count;
}

void TakeDirection(hipMemcpyKind kind, Arguments& taken) {
  if (kind > hipMemcpyDeviceToDevice) return;
  const auto on = [](bool device) {
    return device ? event::Memory::kDevice : event::Memory::kHost;
  };
  taken.from.memory = on(kind == hipMemcpyDeviceToHost || kind == hipMemcpyDeviceToDevice);
  taken.to.memory = on(kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToDevice);
}

template <class Given>
void TakeEnds(const Given& given, Arguments& taken) {
  const auto take = [](Arguments::End& end, auto address) {
    if constexpr (std::is_void_v<std::remove_pointer_t<decltype(address)>>) end.address = address;
  };
  if constexpr (requires { given.dst; }) take(taken.to, given.dst);
  if constexpr (requires { given.src; }) take(taken.from, given.src);
  GPUREC_TAKE(taken.to.address, dest);
  GPUREC_TAKE(taken.to.address, dstPtr.ptr);
  GPUREC_TAKE(taken.from.address, srcPtr.ptr);
  if constexpr (requires { given.kind; }) TakeDirection(given.kind, taken);
}

template <class Given>
void TakeMemory(const Given& given, Arguments& taken) {
  const auto take = [&]<class Pointer>(Pointer pointer) {
    using Pointee = std::remove_pointer_t<Pointer>;
    if constexpr (std::is_pointer_v<Pointee>) {
      taken.result = static_cast<const void*>(pointer);
    } else {
      (std::is_void_v<Pointee> ? taken.address : taken.handle) = pointer;
    }
  };
  if constexpr (requires { given.ptr; }) take(given.ptr);
  if constexpr (requires { given.dptr; }) take(given.dptr);
  if constexpr (requires { given.dev_ptr; }) take(given.dev_ptr);
  if constexpr (requires { given.handle; }) take(given.handle);
  GPUREC_TAKE(taken.pool, mem_pool);
  if constexpr (requires { *given.pitch; }) {
    taken.pitch = given.pitch;
    taken.rows = given.height;
  }
  if constexpr (requires { given.pitchedDevPtr->ptr; }) {
    if (given.pitchedDevPtr == nullptr) return;
    take(&given.pitchedDevPtr->ptr);
    taken.pitch = &given.pitchedDevPtr->pitch;
    taken.rows = given.extent.height * given.extent.depth;
  }
  if constexpr (requires { given.prop; }) {
    if (given.prop != nullptr) taken.location = &given.prop->location;
  }
}

template <class Given>
void Take(const Given& given, Arguments& taken) {
  taken.bytes = CountOf(given);
  GPUREC_TAKE(taken.stream, stream);
  GPUREC_TAKE(taken.stream, hStream);
  GPUREC_TAKE(taken.event, event);
  GPUREC_TAKE(taken.exec, graphExec);
  GPUREC_TAKE(taken.stub, function_address);
  GPUREC_TAKE(taken.stub, fPtr);
  GPUREC_TAKE(taken.function, f);
  GPUREC_TAKE(taken.function, func);
  if constexpr (requires { given.func, given.blockDimX.x; }) taken.stub = given.func;
  if constexpr (requires { given.nodeParams->type; }) {
    if (given.nodeParams != nullptr) taken.node = given.nodeParams->type;
  }
  TakeEnds(given, taken);
  TakeMemory(given, taken);
  const auto take_from = [&](const auto* more) {
    if (more != nullptr) Take(*more, taken);
  };
  if constexpr (requires { given.p; }) take_from(given.p);
  if constexpr (requires { given.pCopy; }) take_from(given.pCopy);
  if constexpr (requires { given.config; }) take_from(given.config);
}

template <class Given>
Arguments Read(const Given& given, uint64_t unit) {
  Arguments taken;
  Take(given, taken);
  if (taken.bytes) *taken.bytes *= unit;
  return taken;
}

// A call that the headers lack is left to be watched, and its work is recorded apart from it.
template <auto kRead>
constexpr ApiEntry Listed(std::string_view name, Role role) {
  using All = rocprofiler_hip_api_args_t;
  if constexpr (std::is_invocable_v<decltype(kRead), const All&>) {
    return {name, role, [](const All& all) { return kRead(all); }};
  }
  return {name};
}

// The twin of a call for the per-thread default stream has the same arguments.
#define GPUREC_WIDE(role, name, unit)                                                             \
  Listed<[](const auto& all) -> decltype(Read(all.name, unit)) { return Read(all.name, unit); }>( \
      #name, Role::role),
#define GPUREC_READ(role, name) GPUREC_WIDE(role, name, 1)
#define GPUREC_UNREAD(role, name) ApiEntry{#name, Role::role},

constexpr std::array kListedCalls{
#include "record/sources/rocprofiler/api_list.inc"
};

constexpr auto kIgnoredStarts = std::to_array<std::string_view>({"hipApiName",
                                                                 "hipCreateChannelDesc",
                                                                 "hipCtxGet",
                                                                 "hipDeviceGet",
                                                                 "hipDrvGet",
                                                                 "hipDrvPointerGet",
                                                                 "hipEventElapsedTime",
                                                                 "hipEventQuery",
                                                                 "hipExtGet",
                                                                 "hipFuncGet",
                                                                 "hipGet",
                                                                 "hipKernelNameRef",
                                                                 "hipMemPoolGet",
                                                                 "hipModuleOccupancy",
                                                                 "hipOccupancy",
                                                                 "hipPeek",
                                                                 "hipPointerGet",
                                                                 "hipRuntimeGet",
                                                                 "hipStreamGet",
                                                                 "hipStreamIsCapturing",
                                                                 "hipStreamQuery",
                                                                 "hipThreadExchange"});

}  // namespace

ApiEntry DescribeCall(std::string_view name) {
  name = name.substr(0, name.rfind("_spt"));
  const auto* listed = std::ranges::find(kListedCalls, name, &ApiEntry::name);
  if (listed != kListedCalls.end()) return *listed;
  const bool ignored =
      std::ranges::any_of(kIgnoredStarts, [&](auto start) { return name.starts_with(start); });
  return {name, ignored ? Role::kIgnored : Role::kWatched};
}

event::Outcome OutcomeOf(hipError_t status) {
  switch (status) {
    case hipSuccess:
    case hipErrorNotReady: return event::Outcome::kOk;
    case hipErrorAssert:
    case hipErrorECCNotCorrectable:
    case hipErrorIllegalAddress:
    case hipErrorLaunchTimeOut: return event::Outcome::kFaulted;
    default: return event::Outcome::kFailed;
  }
}

}  // namespace gpurec::rocprofiler
