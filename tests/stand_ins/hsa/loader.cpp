// Executables, from real code objects. Each has one, at an address that the next will have too.

#include <hsa_ven_amd_loader.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>

#include "record/counters/loaded_object.h"
#include "stand_ins/hsa/runtime.h"

namespace stand_in {
namespace {

using gpurec::testing::LoadedObject;
using Symbol = decltype(LoadedObject::symbols)::value_type;

constexpr uint64_t kFirstBase = uint64_t{0x7a} << 56;  // No address of the host's.
constexpr uint64_t kSpan = uint64_t{1} << 32;

struct Executable {
  bool exists = false;
  hsa_executable_state_t state = HSA_EXECUTABLE_STATE_UNFROZEN;
  hsa_agent_t agent{};
  std::optional<LoadedObject> object;
};

std::recursive_mutex mutex;
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it must outlast exit handlers.
auto& executables = *new std::array<Executable, 8>;

Executable& Find(uint64_t handle) {
  auto& executable = At<Executable>(handle);
  Require(executable.exists, "a destroyed executable is not used");
  return executable;
}

LoadedObject& ObjectOf(uint64_t handle) {
  std::optional<LoadedObject>& object = Find(handle).object;
  if (!object) std::abort();
  return *object;
}

hsa_status_t Load(hsa_executable_t handle, hsa_agent_t agent, hsa_code_object_reader_t reader,
                  const char* /*options*/, hsa_loaded_code_object_t* /*loaded*/) {
  const std::scoped_lock lock(mutex);
  Executable& executable = Find(handle.handle);
  const auto slot = static_cast<uint64_t>(&executable - executables.data());
  executable.agent = agent;
  executable.object.emplace(At<std::string>(reader.handle), kFirstBase + (slot * kSpan));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t Freeze(hsa_executable_t executable, const char* /*options*/) {
  const std::scoped_lock lock(mutex);
  Find(executable.handle).state = HSA_EXECUTABLE_STATE_FROZEN;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t GetSymbolInfo(hsa_executable_symbol_t handle, hsa_executable_symbol_info_t attribute,
                           void* out) {
  const auto& [name, symbol] = At<Symbol>(handle.handle);
  const bool is_kernel = name.ends_with(".kd");
  const auto descriptor = [&](size_t word) {
    return static_cast<const uint32_t*>(InCodeObject(&At<char>(symbol.address), 64))[word];
  };
  switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_TYPE:
      return Answer(out, is_kernel ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE);
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH:
      return Answer(out, static_cast<uint32_t>(name.size()));
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME:
      name.copy(static_cast<char*>(out), name.size());
      return HSA_STATUS_SUCCESS;
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT:
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: return Answer(out, symbol.address);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE:
      return Answer(out, static_cast<uint32_t>(symbol.size));
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE: return Answer(out, descriptor(1));
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

hsa_status_t GetObjectInfo(hsa_loaded_code_object_t handle,
                           hsa_ven_amd_loader_loaded_code_object_info_t attribute, void* out) {
  constexpr std::string_view kUri = "file:///stand-in.co";
  const std::string& image = ObjectOf(handle.handle).image;
  switch (attribute) {
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT:
      return Answer(out, Find(handle.handle).agent);
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE:
      return Answer(out, HandleOf(image.data()));
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE:
      return Answer(out, image.size());
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH:
      return Answer(out, static_cast<uint32_t>(kUri.size()));
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI:
      kUri.copy(static_cast<char*>(out), kUri.size());
      return HSA_STATUS_SUCCESS;
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

hsa_status_t GetExtension(uint16_t extension, uint16_t major, size_t bytes, void* out) {
  if (extension != HSA_EXTENSION_AMD_LOADER || major != 1) return HSA_STATUS_ERROR;
  hsa_ven_amd_loader_1_03_pfn_t table{};
  table.hsa_ven_amd_loader_loaded_code_object_get_info = GetObjectInfo;
  table.hsa_ven_amd_loader_executable_iterate_loaded_code_objects = [](hsa_executable_t executable,
                                                                       auto visit, void* data) {
    const std::scoped_lock lock(mutex);
    if (!Find(executable.handle).object) return HSA_STATUS_SUCCESS;
    return visit(executable, {executable.handle}, data);
  };
  table.hsa_ven_amd_loader_iterate_executables = [](auto visit, void* data) {
    const std::scoped_lock lock(mutex);
    for (const Executable& executable : executables) {
      if (executable.exists) visit({HandleOf(&executable)}, data);
    }
    return HSA_STATUS_SUCCESS;
  };
  std::memcpy(out, &table, std::min(bytes, sizeof(table)));
  return HSA_STATUS_SUCCESS;
}

}  // namespace

hsa_status_t FreezeUnseen(hsa_executable_t executable, const char* options) {
  return Freeze(executable, options);
}

std::string KernelAt(uint64_t kernel_object) {
  const std::scoped_lock lock(mutex);
  const Executable& executable = executables.at((kernel_object - kFirstBase) / kSpan);
  for (const auto& [name, symbol] : ObjectOf(HandleOf(&executable)).symbols) {
    if (symbol.address == kernel_object) return name.substr(0, name.rfind('.'));
  }
  Require(false, "a packet points to a kernel");
  return {};
}

void* InCodeObject(const void* address, size_t bytes) {
  const std::scoped_lock lock(mutex);
  for (Executable& executable : executables) {
    if (!executable.object) continue;
    if (char* found = executable.object->Find(HandleOf(address), bytes)) return found;
  }
  return nullptr;
}

void FillLoader(CoreApiTable& core) {
  std::ranges::fill(executables, Executable());
  core.hsa_code_object_reader_create_from_file_fn = [](hsa_file_t file,
                                                       hsa_code_object_reader_t* out) {
    return Answer(out, new std::string("/proc/self/fd/" + std::to_string(file)));
  };
  core.hsa_executable_create_alt_fn = [](hsa_profile_t, hsa_default_float_rounding_mode_t,
                                         const char*, hsa_executable_t* out) {
    const std::scoped_lock lock(mutex);
    auto* free = std::ranges::find(executables, false, &Executable::exists);
    free->exists = true;
    return Answer(out, HandleOf(free));
  };
  core.hsa_executable_destroy_fn = [](hsa_executable_t executable) {
    const std::scoped_lock lock(mutex);
    Find(executable.handle) = {};
    return HSA_STATUS_SUCCESS;
  };
  core.hsa_executable_load_agent_code_object_fn = Load;
  core.hsa_executable_freeze_fn = Freeze;
  core.hsa_executable_get_info_fn = [](hsa_executable_t executable, hsa_executable_info_t,
                                       void* out) {
    const std::scoped_lock lock(mutex);
    return Answer(out, Find(executable.handle).state);
  };
  core.hsa_executable_iterate_symbols_fn = [](hsa_executable_t executable, auto visit, void* data) {
    for (const Symbol& symbol : ObjectOf(executable.handle).symbols) {
      visit(executable, {HandleOf(&symbol)}, data);
    }
    return HSA_STATUS_SUCCESS;
  };
  core.hsa_executable_get_symbol_by_name_fn = [](hsa_executable_t executable, const char* name,
                                                 const hsa_agent_t* agent,
                                                 hsa_executable_symbol_t* out) {
    const auto& symbols = ObjectOf(executable.handle).symbols;
    const auto found = symbols.find(name);
    if (found == symbols.end() || agent->handle != Find(executable.handle).agent.handle) {
      return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
    }
    return Answer(out, HandleOf(&*found));
  };
  core.hsa_executable_symbol_get_info_fn = GetSymbolInfo;
  core.hsa_system_get_major_extension_table_fn = GetExtension;
}

}  // namespace stand_in
