#include "record/sources/interface/setup.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/file.h"

namespace gpurec::sources {
namespace {

constexpr std::string_view kPrefix = "libgpurec_";
constexpr std::string_view kRebuild = "run make, which says what that needs";

}  // namespace

std::optional<std::string> FindLibrary(const std::string& folder, const char* library) {
  if (library == nullptr) return std::nullopt;
  std::string path = JoinPath(folder, fmt::format("{}{}.so", kPrefix, library));
  if (access(path.c_str(), R_OK) != 0) return std::nullopt;
  return path;
}

bool IsABackend(std::string_view path) { return BaseName(path).starts_with(kPrefix); }

Verdict Unbuilt(std::string_view title) {
  return {Verdict::Status::kProblem,
          fmt::format("built without the {} backend; {}", title, kRebuild)};
}

std::string UnbuiltNote(std::string_view library) {
  return fmt::format("this gpurec was built without its {} backend; {}", library, kRebuild);
}

}  // namespace gpurec::sources
