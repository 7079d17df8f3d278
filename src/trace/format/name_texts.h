#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/event/events.h"

namespace gpurec::format {

// The texts of one process's names, put together from their pieces.
// Threads: one at a time.
class NameTexts {
 public:
  // Refuses a piece that does not continue its name, so a restated name changes nothing, and one
  // that is past the limits in event::Name.
  bool Add(const event::Name& piece);

  // Null if `id` has not been defined.
  const std::string* Find(event::NameId id) const;

  // As valid UTF-8, and empty if `id` has not been defined.
  std::string Text(event::NameId id) const;

  // By id.
  std::vector<event::Name> List() const;

  event::NameId highest() const { return highest_; }

 private:
  std::unordered_map<event::NameId, std::string> texts_;
  event::NameId highest_{};
  size_t total_bytes_ = 0;
};

}  // namespace gpurec::format
