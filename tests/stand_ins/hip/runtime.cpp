// A stand-in for libamdhip64, over the stand-in for ROCr. As HIP does, it loads a translation unit
// on a device at its first use there, calls ROCr with its lock held, and aborts at a variable that
// the device's code lacks. It numbers the GPUs backwards, and cannot read a compressed bundle.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <mutex>
#include <optional>

#include "workloads/hsa_device.h"

namespace {

using namespace workload;

enum Status : int { kSuccess = 0, kInvalidValue = 1, kInvalidSymbol = 13, kNoBinaryForGpu = 209 };

constexpr std::array<std::string_view, 2> kPciAddresses{"0001:c3:1f.2", "0001:0a:00.0"};

struct Dim3 {
  uint32_t x, y, z;
};

struct Unit {
  const char* bundle;
  std::array<std::optional<HsaExecutable>, kPciAddresses.size()> loaded;
};

struct Symbol {
  Unit* unit;
  std::string name;
};

std::mutex mutex;
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it must outlast exit handlers.
auto& symbols = *new std::map<const void*, Symbol>;
thread_local size_t current_device = 0;
thread_local bool inside = false;

void Require(bool rule_holds, const char* rule) {
  if (rule_holds) return;
  std::fprintf(stderr, "stand-in for HIP: broken rule: %s\n", rule);
  std::abort();
}

class Call {
 public:
  Call() {
    Require(!inside, "it is not called from within one of its calls to ROCr");
    inside = true;
    mutex.lock();
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    mutex.unlock();
    inside = false;
  }
};

const std::vector<HsaAgent>& Gpus() {
  static const auto& gpus =
      *new std::vector((Check(hsa_init()), HsaAgent::All(HSA_DEVICE_TYPE_GPU)));
  return gpus;
}

hsa_agent_t CurrentGpu() { return Gpus().rbegin()[static_cast<ptrdiff_t>(current_device)].handle; }

// The second entry of a bundle is its one code object.
const HsaExecutable* Load(Unit& unit) {
  std::optional<HsaExecutable>& loaded = unit.loaded.at(current_device);
  if (loaded) return &*loaded;
  if (unit.bundle[0] != '_') return nullptr;
  const auto word = [&](size_t at) {
    uint64_t value = 0;
    std::memcpy(&value, unit.bundle + at, sizeof(value));
    return value;
  };
  const size_t second = 56 + word(48);
  const int file = memfd_create("code", MFD_CLOEXEC);
  Require(write(file, unit.bundle + word(second), word(second + 8)) > 0, "memory is to be had");
  return &loaded.emplace(CurrentGpu(), ("/proc/self/fd/" + std::to_string(file)).c_str());
}

Status Find(const void* registered, const char* prefix, void** address) {
  const auto symbol = symbols.find(registered);
  if (symbol == symbols.end()) return kInvalidSymbol;
  const HsaExecutable* code = Load(*symbol->second.unit);
  if (code == nullptr) return kNoBinaryForGpu;
  try {
    *address =
        code->Ask<void*>(prefix + symbol->second.name, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
  } catch (const std::runtime_error&) {
    Require(false, "a variable that is asked for is in the device's code");
  }
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage)
extern "C" {

Unit* __hipRegisterFatBinary(const char* const* wrapper) { return new Unit{wrapper[1], {}}; }

void __hipRegisterVar(Unit* unit, const void* shadow, const char* name) {
  const Call call;
  symbols[shadow] = {unit, name};
}

void __hipRegisterFunction(Unit* unit, const void* kernel, const char* name) {
  __hipRegisterVar(unit, kernel, name);
}

void __hipUnregisterFatBinary(Unit* unit) {
  const Call call;
  std::erase_if(symbols, [&](const auto& entry) { return entry.second.unit == unit; });
  for (const auto& loaded : unit->loaded) {
    if (loaded) Check(hsa_executable_destroy(loaded->handle));
  }
  delete unit;
}

Status __hipPopCallConfiguration() { return kInvalidValue; }

Status hipDeviceGetByPCIBusId(int* device, const char* pci_address) {
  const Call call;
  const auto* found = std::ranges::find(kPciAddresses, pci_address);
  *device = static_cast<int>(found - kPciAddresses.begin());
  return found != kPciAddresses.end() ? kSuccess : kInvalidValue;
}

Status hipSetDevice(int device) {
  const Call call;
  current_device = static_cast<size_t>(device);
  return current_device < Gpus().size() ? kSuccess : kInvalidValue;
}

Status hipMalloc(void** address, size_t bytes) {
  const Call call;
  *address = HsaAgent(CurrentGpu()).Allocate(bytes);
  return kSuccess;
}

Status hipGetSymbolAddress(void** address, const void* shadow) {
  const Call call;
  return Find(shadow, "", address);
}

// No code runs. Each thread adds one to the kernel's first counter.
Status hipLaunchKernel(const void* kernel, Dim3 /*grid*/, Dim3 block) {
  const Call call;
  void* counter = nullptr;
  if (const Status status = Find(kernel, "__profc_", &counter)) return status;
  uint64_t count = 0;
  Check(hsa_memory_copy(&count, counter, sizeof(count)));
  count += block.x;
  Check(hsa_memory_copy(counter, &count, sizeof(count)));
  return kSuccess;
}
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)
