#include "read/replay/range_names.h"

namespace gpurec::model {
namespace {

// Empty if there is none. A value may have commas of its own, as in "name=vmap(f,g)".
std::string_view ValueOf(std::string_view arguments, const std::string& key) {
  size_t at = 0;
  if (!arguments.starts_with(key + "=")) {
    at = arguments.find("," + key + "=");
    if (at++ == std::string_view::npos) return {};
  }
  const std::string_view rest = arguments.substr(at + key.size() + 1);
  const size_t next_key = rest.find('=');
  return next_key == std::string_view::npos ? rest : rest.substr(0, rest.rfind(',', next_key));
}

}  // namespace

std::optional<std::string> OperationOfRange(std::string_view name) {
  if (!name.ends_with('#')) return std::nullopt;
  const size_t colon = name.find(":#");
  if (colon == 0 || colon == std::string_view::npos ||
      name.find('=', colon) == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string kind(name.substr(0, colon));
  const std::string_view arguments = name.substr(colon + 2, name.size() - colon - 3);
  std::string_view operation = ValueOf(arguments, "hlo_op");
  if (operation.empty()) {
    operation = ValueOf(arguments, "hlo_module");
  } else if (const std::string_view in_source = ValueOf(arguments, "name"); !in_source.empty()) {
    operation = in_source;
  }
  return operation.empty() ? kind : kind + ": " + std::string(operation);
}

}  // namespace gpurec::model
