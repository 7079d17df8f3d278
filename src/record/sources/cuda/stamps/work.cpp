#include "record/sources/cuda/stamps/work.h"

#include <algorithm>

#include "record/recorder/memo.h"
#include "trace/event/communication.h"

namespace gpurec::cuda::stamps {
namespace {

using event::Memory;

event::Transfer Named(const Tools& tools, std::string_view name, event::Transfer transfer) {
  transfer.name = tools.recorder.Intern(name);
  return transfer;
}

}  // namespace

event::NameId NameOfKernel(const Tools& tools, CUfunction function) {
  const char* name = nullptr;
  const bool named =
      function != nullptr &&
      (tools.api.get_function_name(&name, function) == CUDA_SUCCESS ||
       tools.api.get_kernel_name(&name, reinterpret_cast<CUkernel>(function)) == CUDA_SUCCESS);
  return named ? tools.recorder.Intern(name) : event::NameId::kNone;
}

event::Kernel DescribeKernel(const Tools& tools, const KernelLaunch& launch) {
  const Api& api = tools.api;
  const BesideCaptures relaxed(tools.driver);
  const auto [grid_x, grid_y, grid_z] = launch.grid;
  const auto [block_x, block_y, block_z] = launch.block;
  event::Kernel kernel{.grid_x = grid_x,
                       .grid_y = grid_y,
                       .grid_z = grid_z,
                       .block_x = block_x,
                       .block_y = block_y,
                       .block_z = block_z};
  kernel.name = NameOfKernel(tools, launch.function);
  if (kernel.name == event::NameId::kNone) return kernel;
  CUfunction function = launch.function;
  if (const char* name = nullptr; api.get_function_name(&name, function) == CUDA_SUCCESS) {
    api.load_function(function);
  } else if (api.get_kernel_function(&function, reinterpret_cast<CUkernel>(function)) !=
             CUDA_SUCCESS) {
    function = nullptr;
  }
  const auto attribute = [&](CUfunction_attribute which) -> std::optional<uint32_t> {
    int value = 0;
    if (function == nullptr || api.get_function_attribute(&value, which, function) != CUDA_SUCCESS)
      return std::nullopt;
    return value;
  };
  kernel.registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS).value_or(0);
  kernel.local_bytes = event::ToMaybe(attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES));
  if (const auto declared = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)) {
    kernel.shared_bytes = event::ToMaybe(*declared + launch.shared_bytes);
  }
  return kernel;
}

bool WaitsForOthers(const Tools& tools, const event::Kernel& kernel) {
  const char* name = tools.recorder.TextOf(kernel.name);
  return name != nullptr && event::Communicates(name);
}

Memory MemoryAt(const Tools& tools, CUdeviceptr address) {
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  unsigned type = 0;
  unsigned managed = 0;
  std::array<void*, names.size()> values{&type, &managed};
  if (tools.driver.get_pointer_attributes(names.size(), names.data(), values.data(), address) !=
      CUDA_SUCCESS) {
    return Memory::kUnknown;
  }
  if (managed != 0) return Memory::kManaged;
  if (type == 0) return Memory::kPageable;
  return type == CU_MEMORYTYPE_HOST ? Memory::kPinned : Memory::kDevice;
}

event::Transfer DescribeCopy(const Tools& tools, Memory source, Memory destination) {
  const auto side = [](Memory memory) {
    return memory == Memory::kDevice || memory == Memory::kManaged ? "D" : "H";
  };
  std::string name = "Memcpy";
  if (source != Memory::kUnknown && destination != Memory::kUnknown) {
    name.append(" ").append(side(source)).append("to").append(side(destination));
  }
  return Named(tools, name,
               {.kind = event::OpKind::kCopy, .source = source, .destination = destination});
}

event::Transfer DescribeFill(const Tools& tools) {
  return Named(tools, "Memset", {.kind = event::OpKind::kFill});
}

event::Transfer DescribeGraph(const Tools& tools) {
  return Named(tools, "Graph", {.kind = event::OpKind::kGraph});
}

uint64_t KeyOf(const sources::Result& result) {
  uint64_t key = 0;
  const auto mix = [&](auto... words) {
    ((key = recorder::Mix(key, static_cast<uint64_t>(words))), ...);
  };
  if (const auto* kernel = std::get_if<event::Kernel>(&result)) {
    mix(kernel->name, kernel->origin.stack, kernel->grid_x, kernel->grid_y, kernel->grid_z,
        kernel->block_x, kernel->block_y, kernel->block_z, kernel->shared_bytes);
  } else {
    const auto& transfer = std::get<event::Transfer>(result);
    mix(transfer.name, transfer.origin.stack, transfer.bytes, transfer.source,
        transfer.destination);
  }
  return key;
}

}  // namespace gpurec::cuda::stamps
