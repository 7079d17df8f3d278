#include "record/sources/interface/preload.h"

#include <algorithm>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

namespace gpurec::sources {
namespace {

void AppendOnce(std::string& list, const std::string& item) {
  if (list.find(item) == std::string::npos) list += (list.empty() ? "" : ":") + item;
}

}  // namespace

Variables Preload(const std::string& backend, const char* library) {
  const std::optional<std::string> path = FindLibrary(DirectoryOf(backend), library);
  if (!path || path->find_first_of(" :") != std::string::npos) return {};  // They part the list.
  // AddressSanitizer would abort at any preload.
  Variables variables{{"LD_PRELOAD", *path}, {"ASAN_OPTIONS", "verify_asan_link_order=0"}};
  for (auto& [name, value] : variables) {
    const std::string ours = std::exchange(value, EnvironmentValue(name.c_str()));
    AppendOnce(value, ours);
  }
  return variables;
}

void Accept(Variables offer, Variables& all) {
  for (auto& variable : offer) {
    const auto earlier = std::ranges::find(all, variable.first, &Variables::value_type::first);
    if (earlier == all.end()) {
      all.push_back(std::move(variable));
      continue;
    }
    for (const std::string& item : Split(variable.second, ':')) AppendOnce(earlier->second, item);
  }
}

}  // namespace gpurec::sources
