#include "record/sources/hsa/setup.h"

#include <cstdlib>
#include <vector>

#include "base/process.h"
#include "record/launch/installation.h"

namespace gpurec::launch {
namespace {

// ROCr parts them at spaces and quotes, and takes what follows a backslash as it is.
std::vector<std::string> SplitTools(const std::string& list) {
  std::vector<std::string> tools(1);
  bool quoted = false;
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == '"' || (list[at] == ' ' && !quoted)) {
      quoted = quoted != (list[at] == '"');
      tools.emplace_back();
      continue;
    }
    if (list[at] == '\\') ++at;
    if (at < list.size()) tools.back() += list[at];
  }
  std::erase(tools, "");
  return tools;
}

// Not in quotes: ROCr reads a space after those as an empty name, and opens the program itself.
std::string Escape(const std::string& tool) {
  std::string escaped;
  for (const char letter : tool) {
    if (letter == ' ' || letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace

void AddHsaTool(const std::string& library) {
  constexpr const char* kVariable = "HSA_TOOLS_LIB";
  std::string tools;
  for (const std::string& tool : SplitTools(EnvironmentValue(kVariable))) {
    if (!IsABackend(tool)) tools += Escape(tool) + ' ';
  }
  setenv(kVariable, (tools + Escape(library)).c_str(), 1);
  setenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1", 0);
}

std::string InstalledRocr() {
  const std::string root = EnvironmentValue("ROCM_PATH");
  return (root.empty() ? "/opt/rocm" : root) + "/lib/" + kRocrLibrary;
}

}  // namespace gpurec::launch
