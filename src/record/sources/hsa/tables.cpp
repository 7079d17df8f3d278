#include "record/sources/hsa/tables.h"

#include <algorithm>
#include <cstring>

namespace gpurec::hsa {
namespace {

// A table's minor version is its size.
template <class Table>
void CopyWhatIsThere(const Table* from, Table& to) {
  to = {};
  if (from != nullptr) std::memcpy(&to, from, std::min<size_t>(from->version.minor_id, sizeof(to)));
}

}  // namespace

std::optional<std::string> LiveTables::Refusal(const HsaApiTable& root) {
  if (root.version.major_id > HSA_API_TABLE_MAJOR_VERSION ||
      root.core_->version.major_id > HSA_CORE_API_TABLE_MAJOR_VERSION ||
      root.amd_ext_->version.major_id > HSA_AMD_EXT_API_TABLE_MAJOR_VERSION) {
    return "its tables of functions are newer than this gpurec knows; upgrade gpurec";
  }
  // ROCm 5.6 put two entries into the middle of this table, and kept its version.
  if (root.amd_ext_->version.minor_id < offsetof(AmdExtTable, hsa_amd_vmem_address_reserve_fn)) {
    return "it is older than 5.6; upgrade ROCm";
  }
  return std::nullopt;
}

LiveTables::LiveTables(HsaApiTable& root) : core_(root.core_), amd_(root.amd_ext_) {
  if (root.version.minor_id > offsetof(HsaApiTable, tools_) && root.tools_ != nullptr &&
      root.tools_->version.major_id == HSA_TOOLS_API_TABLE_MAJOR_VERSION) {
    tools_ = root.tools_;
  }
  CopyWhatIsThere(core_, next.core);
  CopyWhatIsThere(amd_, next.amd);
  CopyWhatIsThere(Live<LaterAmdTable>(), next.later);
  CopyWhatIsThere(tools_, next.tools);
}

// From ROCm 7.2, whose interface is 1.15, a queue hands its interceptors packets in batches, and
// one that wraps around the ring is copied past the end of a buffer. That was mended in March 2026,
// and never on the branch of 7.2. Distributions leave the release out of the build's name.
std::optional<std::string> HarmOfIntercepting() {
  constexpr uint16_t kFirstBroken = 15;
  constexpr uint16_t kLastBroken = 17;
  uint16_t major = 0;
  uint16_t minor = 0;
  const char* build = "";
  next.core.hsa_system_get_info_fn(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR, &major);
  next.core.hsa_system_get_info_fn(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR, &minor);
  next.core.hsa_system_get_info_fn(HSA_AMD_SYSTEM_INFO_BUILD_VERSION, static_cast<void*>(&build));
  if ((major != 1 || minor < kFirstBroken || minor > kLastBroken) &&
      std::strstr(build, "rocm-rel-7.2") == nullptr) {
    return std::nullopt;
  }
  return "in ROCm 7.2 and the previews made from it, intercepting a queue can corrupt the "
         "program's memory; install that release's rocprofiler-sdk, which gpurec then uses, or "
         "another ROCm";
}

std::string NameOfSymbol(hsa_executable_symbol_t symbol) {
  const auto get_info = next.core.hsa_executable_symbol_get_info_fn;
  std::string name(Ask<uint32_t>(get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH), '\0');
  get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.data());
  return name;
}

const char* Describe(hsa_status_t status) {
  const char* text = nullptr;
  const bool known = next.core.hsa_status_string_fn(status, &text) == HSA_STATUS_SUCCESS;
  return known && text != nullptr ? text : "an unknown HSA status";
}

}  // namespace gpurec::hsa
