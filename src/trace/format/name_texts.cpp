#include "trace/format/name_texts.h"

#include <algorithm>

#include "base/text.h"

namespace gpurec::format {

using event::Name;

bool NameTexts::Add(const Name& piece) {
  const std::string* known = Find(piece.id);
  if (piece.offset != (known != nullptr ? known->size() : 0) ||
      piece.offset + piece.text.size() > Name::kMaxBytes ||
      total_bytes_ + piece.text.size() > Name::kMaxTotalBytes ||
      (known == nullptr && texts_.size() >= Name::kMaxCount)) {
    return false;
  }
  texts_[piece.id] += piece.text;
  highest_ = std::max(highest_, piece.id);
  total_bytes_ += piece.text.size();
  return true;
}

const std::string* NameTexts::Find(event::NameId id) const {
  const auto found = texts_.find(id);
  return found != texts_.end() ? &found->second : nullptr;
}

std::string NameTexts::Text(event::NameId id) const {
  const std::string* text = Find(id);
  return text != nullptr ? ValidUtf8(*text) : "";
}

std::vector<Name> NameTexts::List() const {
  std::vector<Name> names;
  names.reserve(texts_.size());
  for (const auto& [id, text] : texts_) names.push_back({.id = id, .text = text});
  std::ranges::sort(names, {}, &Name::id);
  return names;
}

}  // namespace gpurec::format
