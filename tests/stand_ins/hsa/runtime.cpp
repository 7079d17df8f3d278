// Starting and stopping, tools, agents, and the exported functions.

#include "stand_ins/hsa/runtime.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <vector>

namespace stand_in {
namespace {

constexpr uint64_t kTicksPerSecond = 100'000'000;

HsaApiTable* root = nullptr;
int references = 0;
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it must outlast exit handlers.
auto& tools = *new std::vector<void*>;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Its first `bytes`, right before a page that cannot be touched.
template <class Table>
Table* Publish(Table table, uint32_t major, size_t bytes = sizeof(Table)) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  auto* pages = static_cast<char*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + page, page, PROT_NONE);
  if (Mode("later")) bytes += 64;
  table.version = {.major_id = major, .minor_id = static_cast<uint32_t>(bytes)};
  return static_cast<Table*>(
      std::memcpy(pages + page - bytes, &table, std::min(bytes, sizeof(table))));
}

hsa_status_t GetAgentInfo(hsa_agent_t agent, hsa_agent_info_t attribute, void* out) {
  const bool is_cpu = agent.handle == kCpu.handle;
  const auto text = [&](const char* value) {
    std::strcpy(static_cast<char*>(out), value);  // NOLINT(bugprone-unsafe-functions)
    return HSA_STATUS_SUCCESS;
  };
  switch (static_cast<int>(attribute)) {
    case HSA_AGENT_INFO_DEVICE:
      if (agent.handle == kNpu.handle) return Answer(out, HSA_DEVICE_TYPE_DSP);
      return Answer(out, is_cpu ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU);
    case HSA_AGENT_INFO_NAME: return text(is_cpu ? "CPU" : "gfx90a");
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME: return text("Stand-in AMD GPU");
    case HSA_AMD_AGENT_INFO_UUID:
      return text(agent.handle == kGpu.handle ? "GPU-0123456789abcdef" : "GPU-XX");
    case HSA_AMD_AGENT_INFO_DOMAIN: return Answer(out, uint32_t{1});
    case HSA_AMD_AGENT_INFO_BDFID:
      return Answer(out, agent.handle == kGpu.handle ? 0x0a00U : 0xc3faU);
    case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: return Answer(out, uint32_t{104});
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

uint16_t InterfaceMinor() {
  if (Mode("7.1")) return 14;
  if (Mode("7.2")) return 15;
  return Mode("later") ? 33 : 6;
}

void FillSystem(CoreApiTable& core) {
  core.hsa_agent_get_info_fn = GetAgentInfo;
  core.hsa_iterate_agents_fn = [](auto visit, void* data) {
    for (const hsa_agent_t agent : {kCpu, kGpu, kSecondGpu, kNpu}) {
      if (const hsa_status_t status = visit(agent, data)) return status;
    }
    return HSA_STATUS_SUCCESS;
  };
  core.hsa_system_get_info_fn = [](hsa_system_info_t attribute, void* out) {
    Require(references > 0, "no call comes after the shutdown");
    switch (attribute) {
      case HSA_SYSTEM_INFO_TIMESTAMP: return Answer(out, SystemTicks());
      case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: return Answer(out, kTicksPerSecond);
      case HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR: return Answer(out, uint16_t{1});
      case HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR: return Answer(out, InterfaceMinor());
      case HSA_AMD_SYSTEM_INFO_BUILD_VERSION:
        return Answer(out, Mode("named") ? "1.18.0-rocm-rel-7.2-43-fc0010cf6a" : "local-build");
      default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
  };
  core.hsa_status_string_fn = [](hsa_status_t status, const char** text) {
    *text = "HSA_STATUS_ERROR_OUT_OF_RESOURCES";
    return status == HSA_STATUS_ERROR_OUT_OF_RESOURCES ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
  };
}

template <class Function>
Function*& LaterEntry(AmdExtTable* amd, size_t entry) {
  return At<Function*>(HandleOf(amd) + sizeof(ApiTableVersion) + (entry * sizeof(void*)));
}

HsaApiTable* MakeTables() {
  CoreApiTable core{};
  AmdExtTable amd{};
  FillSystem(core);
  FillSignals(core, amd);
  FillQueues(core, amd);
  FillMemory(core, amd);
  FillLoader(core);

  uint32_t major = Mode("future") ? 4 : 3;
  size_t amd_bytes = sizeof(amd);
  if (Mode("later"))
    amd_bytes = sizeof(ApiTableVersion) + (workload::kLaterEntries * sizeof(void*));
  const auto before_6_1 = [&](std::string_view release, uint32_t its_major, size_t entries) {
    if (!Mode(release)) return;
    major = its_major;
    amd_bytes = sizeof(ApiTableVersion) + (entries * sizeof(void*));
  };
  before_6_1("5.5", 1, 51);
  before_6_1("5.7", 1, 55);
  before_6_1("6.0", 2, 67);
  // Under 5.5 the stand-in keeps the later order of entries: only the size tells.
  const HsaApiTable whole{.core_ = Publish(core, std::min(major, 2U)),
                          .amd_ext_ = Publish(amd, std::min(major, 2U), amd_bytes),
                          .tools_ = Publish(ToolsApiTable(), 1)};
  if (Mode("later")) {
    using namespace workload;
    LaterEntry<HsaAcquireQueue>(whole.amd_ext_, kAcquireQueueEntry) = AcquireQueue;
    LaterEntry<HsaCopyBatch>(whole.amd_ext_, kCopyBatchEntry) = CopyBatch;
    LaterEntry<HsaCreateQueues>(whole.amd_ext_, kCreateQueuesEntry) = CreateQueues;
  }
  return Publish(whole, major, major >= 3 ? sizeof(whole) : offsetof(HsaApiTable, tools_));
}

void LoadTools() {
  if (Mode("claimed") && Variable("HSA_TOOLS_DISABLE_REGISTER") != "1" &&
      std::atoi(Variable("HSA_TOOLS_ROCPROFILER_V1_TOOLS").c_str()) == 0) {  // NOLINT
    return;
  }
  std::istringstream names(Variable("HSA_TOOLS_LIB"));
  for (std::string name; std::getline(names, name, ' ');) {
    for (std::string more; name.ends_with('\\') && std::getline(names, more, ' '); name += more) {
      name.back() = ' ';
    }
    Require(!name.empty() && !name.starts_with('"'), "no tool's name is empty or quoted");
    void* library = dlopen(name.c_str(), RTLD_LAZY);
    if (library == nullptr) continue;
    auto* on_load =
        reinterpret_cast<bool (*)(HsaApiTable*, uint64_t, uint64_t, const char* const*)>(
            dlsym(library, "OnLoad"));
    if (on_load(root, root->version.major_id, 0, nullptr)) {
      tools.push_back(library);
    } else {
      dlclose(library);
    }
  }
}

template <auto kEntry>
struct Through;

template <class Table, class Result, class... Arguments, Result (*Table::*kEntry)(Arguments...)>
struct Through<kEntry> {
  static Result Call(Arguments... arguments) {
    if constexpr (std::is_same_v<Table, CoreApiTable>) {
      return (root->core_->*kEntry)(arguments...);
    } else {
      return (root->amd_ext_->*kEntry)(arguments...);
    }
  }
};

}  // namespace

bool Mode(std::string_view word) {
  static const auto& modes = *new std::string(Variable("STAND_IN_HSA"));
  return modes.find(word) != std::string::npos;
}

void Require(bool rule_holds, const char* rule) {
  if (rule_holds) return;
  std::fprintf(stderr, "stand-in for ROCr: broken rule: %s\n", rule);
  std::abort();
}

const ToolsApiTable* Tools() { return root->version.major_id >= 3 ? root->tools_ : nullptr; }

uint64_t SystemTicks() {
  static const bool drifts = Mode("skew");
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  const auto ticks = (static_cast<uint64_t>(now.tv_sec + 86'400) * kTicksPerSecond) +
                     (static_cast<uint64_t>(now.tv_nsec) / 10);
  return ticks + (drifts ? ticks / 20'000 : 0);
}

}  // namespace stand_in

#pragma GCC visibility push(default)

hsa_status_t hsa_init() {
  using namespace stand_in;
  if (references++ > 0) return HSA_STATUS_SUCCESS;
  root = MakeTables();
  StartHandlers();
  LoadTools();
  if (Mode("unseen")) root->core_->hsa_executable_freeze_fn = FreezeUnseen;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_shut_down() {
  using namespace stand_in;
  if (references == 1) {
    for (; !tools.empty(); tools.pop_back()) {
      reinterpret_cast<void (*)()>(dlsym(tools.back(), "OnUnload"))();
    }
    StopHandlers();
  }
  --references;
  return HSA_STATUS_SUCCESS;
}

// Stands for the exported functions that our headers do not declare.
extern "C" void* StandInEntry(size_t entry) {
  return stand_in::LaterEntry<void>(stand_in::root->amd_ext_, entry);
}

// Exports a function that calls through the table, whatever its parameters.
// NOLINTBEGIN(bugprone-macro-parentheses,readability-redundant-declaration)
#define EXPORT(Table, name)                                                   \
  extern "C" [[gnu::visibility("hidden")]] decltype(&name) Resolve_##name() { \
    return stand_in::Through<&Table::name##_fn>::Call;                        \
  }                                                                           \
  extern "C" [[gnu::ifunc("Resolve_" #name)]] decltype(name) name;

EXPORT(CoreApiTable, hsa_agent_get_info)
EXPORT(CoreApiTable, hsa_code_object_reader_create_from_file)
EXPORT(CoreApiTable, hsa_executable_create_alt)
EXPORT(CoreApiTable, hsa_executable_destroy)
EXPORT(CoreApiTable, hsa_executable_freeze)
EXPORT(CoreApiTable, hsa_executable_get_symbol_by_name)
EXPORT(CoreApiTable, hsa_executable_load_agent_code_object)
EXPORT(CoreApiTable, hsa_executable_symbol_get_info)
EXPORT(CoreApiTable, hsa_iterate_agents)
EXPORT(CoreApiTable, hsa_memory_allocate)
EXPORT(CoreApiTable, hsa_memory_copy)
EXPORT(CoreApiTable, hsa_memory_free)
EXPORT(CoreApiTable, hsa_queue_add_write_index_relaxed)
EXPORT(CoreApiTable, hsa_queue_create)
EXPORT(CoreApiTable, hsa_queue_destroy)
EXPORT(CoreApiTable, hsa_queue_load_read_index_scacquire)
EXPORT(CoreApiTable, hsa_signal_create)
EXPORT(CoreApiTable, hsa_signal_destroy)
EXPORT(CoreApiTable, hsa_signal_load_scacquire)
EXPORT(CoreApiTable, hsa_signal_store_screlease)
EXPORT(CoreApiTable, hsa_signal_subtract_screlease)
EXPORT(CoreApiTable, hsa_signal_wait_scacquire)
EXPORT(AmdExtTable, hsa_amd_agent_iterate_memory_pools)
EXPORT(AmdExtTable, hsa_amd_agent_set_async_scratch_limit)
EXPORT(AmdExtTable, hsa_amd_agents_allow_access)
EXPORT(AmdExtTable, hsa_amd_memory_async_copy)
EXPORT(AmdExtTable, hsa_amd_memory_async_copy_on_engine)
EXPORT(AmdExtTable, hsa_amd_memory_async_copy_rect)
EXPORT(AmdExtTable, hsa_amd_memory_fill)
EXPORT(AmdExtTable, hsa_amd_memory_pool_allocate)
EXPORT(AmdExtTable, hsa_amd_memory_pool_free)
EXPORT(AmdExtTable, hsa_amd_memory_pool_get_info)
EXPORT(AmdExtTable, hsa_amd_profiling_async_copy_enable)
EXPORT(AmdExtTable, hsa_amd_profiling_get_async_copy_time)
EXPORT(AmdExtTable, hsa_amd_profiling_get_dispatch_time)
EXPORT(AmdExtTable, hsa_amd_profiling_set_profiler_enabled)
EXPORT(AmdExtTable, hsa_amd_vmem_address_reserve)
EXPORT(AmdExtTable, hsa_amd_vmem_handle_create)
EXPORT(AmdExtTable, hsa_amd_vmem_handle_release)
EXPORT(AmdExtTable, hsa_amd_vmem_map)
EXPORT(AmdExtTable, hsa_amd_vmem_unmap)
// NOLINTEND(bugprone-macro-parentheses,readability-redundant-declaration)

#pragma GCC visibility pop
