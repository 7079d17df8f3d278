#include "read/files/capture/scopes.h"

#include <algorithm>

namespace gpurec::imports {

using event::PathId;

bool Scopes::Enter(const Record& record, event::ZoneId id) {
  Nest& nest = record.kind == Kind::kFrame ? frames_ : zones_;
  Leave(nest, record.start);
  if (nest.size() == kMaxDepth) return false;
  const PathId outer_stack = nest.empty() ? PathId::kNone : nest.back().stack;
  nest.push_back({.end = record.end,
                  .id = id,
                  .site = event::SiteId{record.subject},
                  .stack = record.extra != 0 ? PathId{record.extra} : outer_stack});
  return true;
}

event::Origin Scopes::OriginAt(Stamp time, Dictionary& dictionary) {
  const PathId stack = StackAt(time, dictionary);
  return {.zone = zones_.empty() ? event::ZoneId::kNone : zones_.back().id,
          .zones = PathOf(zones_, dictionary),
          .stack = stack};
}

PathId Scopes::StackAt(Stamp time, Dictionary& dictionary) {
  Leave(zones_, time);
  Leave(frames_, time);
  return frames_.empty() && !zones_.empty() ? zones_.back().stack : PathOf(frames_, dictionary);
}

void Scopes::Leave(Nest& nest, Stamp time) {
  const auto over = [time](const Scope& scope) { return scope.end <= time; };
  const auto first = std::ranges::find_if(nest, over);
  for (auto inner = first; inner != nest.end(); ++inner) inner->path = PathId::kNone;
  nest.erase(std::remove_if(first, nest.end(), over), nest.end());
}

PathId Scopes::PathOf(Nest& nest, Dictionary& dictionary) {
  PathId path = PathId::kNone;
  for (Scope& scope : nest) {
    if (scope.path == PathId::kNone) scope.path = dictionary.Path(path, scope.site);
    path = scope.path;
  }
  return path;
}

}  // namespace gpurec::imports
