// Stands in for rocprofiler-register, and for the lines of HIP, ROCr and ROCTx that call it, which
// conda-forge's builds leave out. It is preloaded ahead of AMD's own HIP and ROCr.

#include <dlfcn.h>
#include <hsa_api_trace.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <span>
#include <string>

#include "stand_ins/rocprofiler/calls.h"

namespace {

using SetTable = int(const char*, uint64_t, uint64_t, void**, uint64_t);

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::filesystem::path OwnPath() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&OwnPath), &self);
  return self.dli_fname;
}

void* FindSdk() {
  constexpr const char* kEntry = "rocprofiler_set_api_table";
  if (void* preloaded = dlsym(RTLD_DEFAULT, kEntry)) return preloaded;
  std::string name = Variable("ROCPROFILER_REGISTER_LIBRARY");
  if (name.empty()) name = "librocprofiler-sdk.so";
  for (const std::string& path : {name, (OwnPath().parent_path() / name).string()}) {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL))
      return dlsym(library, kEntry);
  }
  return nullptr;
}

void Register(const char* runtime, std::span<void* const> tables) {
  const std::string asks = Variable("ROCP_TOOL_LIBRARIES") +
                           Variable("ROCPROFILER_REGISTER_LIBRARY") +
                           Variable("ROCPROFILER_REGISTER_FORCE_LOAD");
  if (asks.empty() && dlsym(RTLD_DEFAULT, "rocprofiler_configure") == nullptr) return;
  static auto* const set_table = reinterpret_cast<SetTable*>(FindSdk());
  if (set_table == nullptr) {
    std::fputs("rocprofiler_set_api_table not found\n", stderr);
    std::abort();
  }
  set_table(runtime, 70000, 0, const_cast<void**>(tables.data()), tables.size());
}

// A program may load HIP privately.
template <class Function>
void Bind(Function*& entry, const char* library, const char* name) {
  entry = reinterpret_cast<Function*>(dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), name));
}

template <class Table>
Table& TableOf();

template <>
HipDispatchTable& TableOf() {
  static HipDispatchTable table{.size = sizeof(table)};
  [[maybe_unused]] static const bool registered = [] {
#define BIND(name) Bind(table.name##_fn, "libamdhip64.so.6", #name);
    STAND_IN_HIP_CALLS(BIND)
    Register("hip", std::array<void*, 1>{&table});
    return true;
  }();
  return table;
}

const std::array<void*, 3>& RoctxTables() {
  static constinit std::atomic<roctx_range_id_t> ranges = 0;
  static roctxCoreApiTable_t core{.roctxMarkA_fn = [](const char*) {},
                                  .roctxRangePushA_fn = [](const char*) { return 0; },
                                  .roctxRangePop_fn = [] { return 0; },
                                  .roctxRangeStartA_fn = [](const char*) { return ++ranges; },
                                  .roctxRangeStop_fn = [](roctx_range_id_t) {}};
  static roctxControlApiTable_t control{
      .roctxProfilerPause_fn = [](roctx_thread_id_t) { return 0; },
      .roctxProfilerResume_fn = [](roctx_thread_id_t) { return 0; }};
  static roctxNameApiTable_t names{
      .roctxNameOsThread_fn = [](const char*) { return 0; },
      .roctxNameHipStream_fn = [](const char*, const ihipStream_t*) { return 0; }};
  static const std::array<void*, 3> tables{&core, &control, &names};
  [[maybe_unused]] static const bool registered = (Register("roctx", tables), true);
  return tables;
}

template <class Table>
Table& TableOf() {
  size_t place = 2;
  if (std::is_same_v<Table, roctxCoreApiTable_t>) place = 0;
  if (std::is_same_v<Table, roctxControlApiTable_t>) place = 1;
  return *static_cast<Table*>(RoctxTables()[place]);
}

template <auto kEntry>
struct Through;

template <class Table, class Result, class... Arguments, Result (*Table::*kEntry)(Arguments...)>
struct Through<kEntry> {
  static Result Call(Arguments... arguments) { return (TableOf<Table>().*kEntry)(arguments...); }
};

}  // namespace

// A jump spares us each one's parameters.
#define EXPORT(Table, name)                                                              \
  extern "C" {                                                                           \
  [[gnu::visibility("hidden")]] auto* behind_##name = &Through<&Table::name##_fn>::Call; \
  }                                                                                      \
  __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function; " #name     \
          ": jmp *behind_" #name "(%rip); .popsection");
#define EXPORT_HIP(name) EXPORT(HipDispatchTable, name)
#define EXPORT_ROCTX(Table, KIND, name) EXPORT(roctx##Table##ApiTable_t, name)
STAND_IN_HIP_CALLS(EXPORT_HIP)
STAND_IN_ROCTX_CALLS(EXPORT_ROCTX)

// HIP registers this table as soon as any library with kernels is loaded.
extern "C" void StandInLoadKernels() {
  static HipCompilerDispatchTable table{.size = sizeof(table)};
  Register("hip_compiler", std::array<void*, 1>{&table});
}

// ROCr registers before it loads any tool, whatever has become of the variable.
extern "C" char* getenv(const char* name) noexcept {
  char* value = secure_getenv(name);
  Dl_info caller{};
  if (std::string_view(name) != "HSA_TOOLS_LIB" ||
      dladdr(__builtin_return_address(0), &caller) == 0 ||
      std::strstr(caller.dli_fname, "libhsa-runtime64") == nullptr) {
    return value;
  }
  const std::string theirs = value != nullptr ? value : "";
  return strdup((OwnPath().string() + (theirs.empty() ? "" : " ") + theirs).c_str());
}

extern "C" bool OnLoad(HsaApiTable* root, uint64_t /*version*/, uint64_t /*failed_count*/,
                       const char* const* /*failed*/) {
  if (Variable("STAND_IN_ROCPROFILER") != "no-rocr") Register("hsa", std::array<void*, 1>{root});
  return true;
}
