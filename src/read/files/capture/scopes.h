#pragma once

#include <vector>

#include "read/files/capture/dictionary.h"
#include "read/files/capture/record.h"

namespace gpurec::imports {

// The zones and frames that are open on one thread, as its records go by in order of time. They
// need not nest.
// Threads: one at a time.
class Scopes {
 public:
  // Any deeper have no part in an origin.
  static constexpr size_t kMaxDepth = 1000;

  // For a kZone or a kFrame. Only a zone has an id. False if it is too deep.
  [[nodiscard]] bool Enter(const Record& record, event::ZoneId id);

  // Of what happens at `time`. Times must not go back.
  event::Origin OriginAt(Stamp time, Dictionary& dictionary);
  event::PathId StackAt(Stamp time, Dictionary& dictionary);

  // The site of the outermost zone, at the time last given.
  event::SiteId outermost() const { return zones_.empty() ? event::SiteId() : zones_.front().site; }

 private:
  struct Scope {
    Stamp end = 0;
    event::ZoneId id{};
    event::SiteId site{};
    event::PathId stack{};  // Where a zone began, if the file says.
    event::PathId path{};   // Made when it is first needed, as most scopes launch nothing.
  };

  using Nest = std::vector<Scope>;

  static void Leave(Nest& nest, Stamp time);
  static event::PathId PathOf(Nest& nest, Dictionary& dictionary);

  Nest zones_;
  Nest frames_;
};

}  // namespace gpurec::imports
