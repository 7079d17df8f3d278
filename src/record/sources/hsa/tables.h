#pragma once

#include <dlfcn.h>
#include <hsa_api_trace.h>

#include <optional>
#include <string>
#include <type_traits>

#include "record/sources/hsa/later.h"

// ROCr's tables of functions, through which it sends every call of the program's.
namespace gpurec::hsa {

// The tables as they were before us: the runtime's functions, or an earlier tool's. An entry that
// lies past the end of this runtime's table is null.
struct Tables {
  CoreApiTable core;
  AmdExtTable amd;
  LaterAmdTable later;
  ToolsApiTable tools;
};
inline constinit Tables next{};

// The tables that the runtime calls through.
// Ownership: borrows `root`, for the length of OnLoad.
class LiveTables {
 public:
  // Why we cannot tell which function lies where, if we cannot.
  static std::optional<std::string> Refusal(const HsaApiTable& root);

  // Fills `next`.
  explicit LiveTables(HsaApiTable& root);

  bool has_scratch_events() const { return tools_ != nullptr; }

  // Does nothing if this runtime has no such entry.
  template <class Table, class Function>
  void Hook(Function Table::* entry, std::type_identity_t<Function> ours) const {
    auto* table = Live<Table>();
    if (table == nullptr) return;
    const auto end =
        reinterpret_cast<const char*>(&(table->*entry) + 1) - reinterpret_cast<const char*>(table);
    if (end <= table->version.minor_id) table->*entry = ours;
  }

 private:
  template <class Table>
  Table* Live() const {
    if constexpr (std::is_same_v<Table, CoreApiTable>) return core_;
    if constexpr (std::is_same_v<Table, AmdExtTable>) return amd_;
    if constexpr (std::is_same_v<Table, LaterAmdTable>) return reinterpret_cast<Table*>(amd_);
    if constexpr (std::is_same_v<Table, ToolsApiTable>) return tools_;
  }

  CoreApiTable* core_;
  AmdExtTable* amd_;
  ToolsApiTable* tools_ = nullptr;
};

// One attribute of a handle, from one of the runtime's get_info functions. Blank if it has none.
template <class Value, class Handle, class Attribute, class Given>
Value Ask(hsa_status_t (*get_info)(Handle, Attribute, void*), Handle handle, Given attribute) {
  Value value{};
  const hsa_status_t status =
      get_info(handle, static_cast<Attribute>(attribute), static_cast<void*>(&value));
  return status == HSA_STATUS_SUCCESS ? value : Value{};
}

// Why intercepting this runtime's queues would harm the program, if it would. Needs `next`.
std::optional<std::string> HarmOfIntercepting();

// False for an entry of `next` that an earlier tool has taken over.
template <class Function>
bool IsTheRuntimes(Function* entry) {
  const auto library_of = [](auto* function) {
    Dl_info info{};
    dladdr(reinterpret_cast<void*>(function), &info);
    return info.dli_fbase;
  };
  return library_of(entry) == library_of(next.amd.hsa_amd_queue_intercept_create_fn);
}

// May throw std::bad_alloc.
std::string NameOfSymbol(hsa_executable_symbol_t symbol);

// The runtime's own words for a status. They last as long as it does.
const char* Describe(hsa_status_t status);

}  // namespace gpurec::hsa
