#include "read/model/origins/paths.h"

#include <algorithm>
#include <array>

#include "base/hash.h"
#include "read/model/origins/native_frames.h"
#include "read/model/origins/signs.h"

namespace gpurec::model {

size_t Paths::Hash::operator()(const Key& key) const {
  const auto& [outer, site] = key;
  uint64_t hash = site.line;
  for (const void* part :
       std::array<const void*, 5>{outer, site.name, site.function, site.file, site.detail}) {
    hash = (hash ^ (hash >> 29) ^ reinterpret_cast<uintptr_t>(part)) * kGoldenRatio;
  }
  return hash;
}

const Path* Paths::Intern(const Path* outer, const Site& site) {
  if (outer != nullptr && outer->depth == kMaxDepth) return outer;
  const Path*& known = by_content_[{outer, site}];
  if (known != nullptr) return known;

  Path& path = paths_.emplace_back(Path{.id = id_step_ * (std::ssize(paths_) + 1),
                                        .outer = outer,
                                        .own = outer != nullptr ? outer->own : nullptr,
                                        .site = site,
                                        .depth = outer != nullptr ? outer->depth + 1 : 1});
  path.signs = SignsIn(site) | (outer != nullptr ? outer->signs : Signs());
  // A function with no line is of less use as an answer than a line further out.
  const bool vaguer = site.file == nullptr && path.own != nullptr && path.own->site.file != nullptr;
  if (site.kind == event::SiteKind::kZone || (site.kind == event::SiteKind::kFrame && !vaguer)) {
    path.own = &path;
  } else if (outer != nullptr && IsStubOf(site, outer->site)) {
    path.own = outer->outer != nullptr ? outer->outer->own : nullptr;
  }
  if (const std::optional<OperatorCost> cost = CostOf(path))
    path.cost = &costs_.emplace_back(*cost);
  used_as_stack_.push_back(false);
  return known = &path;
}

const Path* Paths::Find(const Path* outer, const Site& site) const {
  const auto found = by_content_.find({outer, site});
  return found != by_content_.end() ? found->second : nullptr;
}

std::vector<Frame> Paths::Frames() const {
  std::vector<Frame> frames;
  for (const Path& stack : paths_) {
    if (!used_as_stack_[static_cast<size_t>(stack.id) - 1]) continue;
    for (const Path* at = &stack; at != nullptr; at = at->outer) frames.push_back({&stack, at});
  }
  return frames;
}

bool IsLibraryFile(std::string_view file) {
  // Code that Python or PyTorch made up has a file such as <frozen runpy> or <eval_with_key>.
  constexpr auto kStarts = std::to_array<std::string_view>(
      {"<frozen ", "<eval_with_key", "<pyopencl ", "/usr/include/", "/usr/lib/", "/usr/lib64/",
       "/lib/", "/lib64/", "/usr/local/cuda", "/opt/rocm", "/opt/cuda", "../sysdeps/", "../csu/",
       "./csu/", "./nptl/"});
  constexpr auto kParts = std::to_array<std::string_view>(
      {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "/torchinductor_",
       "/lib/gpurec/", "/include/c++/"});
  return std::ranges::any_of(kStarts, [&](auto start) { return file.starts_with(start); }) ||
         std::ranges::any_of(kParts,
                             [&](auto part) { return file.find(part) != std::string_view::npos; });
}

}  // namespace gpurec::model
