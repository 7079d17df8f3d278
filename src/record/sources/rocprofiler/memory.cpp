#include "record/sources/rocprofiler/memory.h"

namespace gpurec::rocprofiler {
namespace {

uint64_t NumberOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

uint64_t NewAddress(const Arguments& given) {
  uint64_t address = 0;
  if (given.result != nullptr) std::memcpy(&address, given.result, sizeof(address));
  return address;
}

}  // namespace

Memory::Memory(const Hip& hip, recorder::Recorder& recorder, Places& places)
    : hip_(hip),
      recorder_(recorder),
      places_(places),
      stream_pools_(recorder, "HIP", [&hip](void* pool) {
        return hip.ReservedBytes(static_cast<hipMemPool_t>(pool));
      }) {}

void Memory::OnEnter(Role role, const Arguments& given) {
  const uint64_t address = NumberOf(given.address);
  switch (role) {
    case Role::kFree:
      if (address != 0 && !addresses_.ReleaseIfKnown(address)) {
        const std::scoped_lock lock(mutex_);
        if (!of_graphs_.contains(address)) recorder_.LoseUnpaired(event::LossKind::kUnknownFree);
      }
      break;
    case Role::kReleaseHandle: virtual_.handles().ReleaseIfKnown(NumberOf(given.handle)); break;
    case Role::kUnmap: virtual_.Unmap(address, given.bytes.value_or(0)); break;
    case Role::kDestroyPool: stream_pools_.Forget(given.pool); break;
    default:
      // Before a framework's allocator gets its first memory.
      if (given.result != nullptr) recorder_.PollSources();
      break;
  }
}

void Memory::OnExit(Role role, const Arguments& given, const Place& place, hipError_t status) {
  const bool succeeded = status == hipSuccess;
  if (role == Role::kCreateHandle || (role >= Role::kAllocate && role <= Role::kAllocateInOrder)) {
    if (succeeded || status == hipErrorOutOfMemory) Allocate(role, given, place, succeeded);
    return;
  }
  if (!succeeded) return;
  switch (role) {
    case Role::kRetainHandle: virtual_.handles().Retain(NewAddress(given)); break;
    case Role::kMap: virtual_.Map(NumberOf(given.address), NumberOf(given.handle)); break;
    case Role::kReset: addresses_.FreeAllOf(OwnerOf(place)); break;
    case Role::kTrimPool:
    case Role::kWait: stream_pools_.Settle(); break;
    default: break;
  }
}

void Memory::OnCaptured(const Arguments& given) {
  const std::scoped_lock lock(mutex_);
  of_graphs_.insert(NewAddress(given));
}

void Memory::Allocate(Role role, const Arguments& given, const Place& place, bool succeeded) {
  if (!succeeded) {
    recorder_.FailToAllocate(PoolFor(role, given, place), given.bytes.value_or(0));
    return;
  }
  const uint64_t address = NewAddress(given);
  if (address == 0) return;
  const uint64_t bytes =
      given.pitch != nullptr ? *given.pitch * given.rows : given.bytes.value_or(0);
  if (role == Role::kCreateHandle) {
    virtual_.handles().Add(PoolFor(role, given, place), address, bytes);
  } else if (role == Role::kAllocateInOrder) {
    hipMemPool_t pool = given.pool != nullptr ? given.pool : hip_.CurrentPool(place.ordinal);
    addresses_.Add(stream_pools_.Take(pool, event::Memory::kDevice, place.device), address, bytes);
  } else {
    addresses_.Add(PoolFor(role, given, place), address, bytes, OwnerOf(place));
  }
}

event::PoolId Memory::PoolFor(Role role, const Arguments& given, const Place& place) {
  using enum event::Memory;
  switch (role) {
    case Role::kAllocateManaged: return pools_.Find("HIP managed", place.device, kManaged);
    case Role::kAllocatePinned: return pools_.Find("HIP pinned", {}, kPinned);
    case Role::kAllocateInOrder: return pools_.Find("HIP async reserve", place.device, kDevice);
    case Role::kCreateHandle:
      return given.location->type == hipMemLocationTypeDevice
                 ? pools_.Find("HIP virtual", places_.DeviceOf(hip_, given.location->id), kDevice)
                 : pools_.Find("HIP virtual", {}, kPinned);
    default: return pools_.Find("HIP device", place.device, kDevice);
  }
}

// A reset frees what was allocated while its device was the current one.
const void* Memory::OwnerOf(const Place& place) {
  const std::scoped_lock lock(mutex_);
  return &*owners_.insert(place.device).first;
}

}  // namespace gpurec::rocprofiler
