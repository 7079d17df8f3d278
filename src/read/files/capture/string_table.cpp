#include "read/files/capture/string_table.h"

namespace gpurec::imports {

std::string_view StringTable::Text(std::optional<int64_t> id) {
  const Database::Row row = index_[id];
  if (id && !row.Whole(1)) capture_.remarks.Count(kNameMissing);
  return row.Text(0);
}

event::NameId StringTable::Name(std::optional<int64_t> id) {
  if (!id) return event::NameId::kNone;
  if (const auto found = names_.find(*id); found != names_.end()) return found->second;
  const event::NameId name = capture_.dictionary.Name(Text(id));
  if (names_.size() < event::Name::kMaxCount) names_[*id] = name;
  return name;
}

}  // namespace gpurec::imports
