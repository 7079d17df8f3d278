#include "read/files/capture/dictionary.h"

#define XXH_INLINE_ALL
#include <utf8.h>
#include <xxhash.h>

namespace gpurec::imports {
namespace {

using event::NameId;

constexpr size_t kMaxShapes = size_t{1} << 19;

constexpr Flaw kLongName{Harm::kLeftOut, "names of more than 64 KiB were cut"};
constexpr Flaw kBadUtf8{Harm::kMended,
                        "names that are not valid UTF-8 have bytes spelled as \\xNN"};
constexpr Flaw kNoName{Harm::kLeftOut,
                       "it has more distinct names than a trace holds, so events lack theirs"};
constexpr Flaw kNoDetail{Harm::kLeftOut,
                         "it has more distinct shapes than a trace holds, so events lack theirs"};
constexpr Flaw kNoPath{
    Harm::kLeftOut, "it has more distinct stacks than a trace holds, so inner frames are missing"};

}  // namespace

uint64_t HashOf(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

NameId Dictionary::Name(std::string_view text, Worth worth) {
  if (text.empty()) return NameId::kNone;
  if (text.size() > event::Name::kMaxBytes) {
    text = text.substr(0, event::Name::kMaxBytes);
    remarks_.Count(kLongName);
  }
  if (const auto found = names_.find(text); found != names_.end()) return found->second;

  const auto share = [worth](size_t all) { return all / 8 * static_cast<size_t>(worth); };
  if (texts_.size() >= share(event::Name::kMaxCount) ||
      text_bytes_ + text.size() > share(event::Name::kMaxTotalBytes)) {
    remarks_.Count(worth == Worth::kDetail ? kNoDetail : kNoName);
    return NameId::kNone;
  }
  if (!utf8::is_valid(text.begin(), text.end())) remarks_.Count(kBadUtf8);
  text_bytes_ += text.size();
  const auto id = static_cast<NameId>(texts_.size());
  return names_[texts_.emplace_back(text)] = id;
}

event::SiteId Dictionary::Site(const event::Site& site) {
  SiteKey key{Number(site.name), Number(site.function), Number(site.file),     site.line,
              Number(site.kind), Number(site.detail),   Number(site.arguments)};
  if (site.detail != NameId::kNone) {
    const uint32_t number = sites_.NumberOf(key, event::Site::kMaxCount / 2);
    if (number != 0) return event::SiteId{number};
    remarks_.Count(kNoDetail);
    std::fill(key.end() - 2, key.end(), 0);
  }
  const uint32_t number = sites_.NumberOf(key, event::Site::kMaxCount - 1);
  if (number == 0) remarks_.Count(kNoName);
  return event::SiteId{number};
}

event::SiteId Dictionary::Zone(std::string_view name, event::SiteKind kind, std::string_view detail,
                               std::string_view arguments) {
  return Site({.name = Name(name, Worth::kZone),
               .detail = Name(detail, Worth::kDetail),
               .kind = kind,
               .arguments = Name(detail.empty() ? "" : arguments, Worth::kDetail)});
}

event::PathId Dictionary::Path(event::PathId outer, event::SiteId site) {
  const uint32_t number =
      paths_.NumberOf({Number(outer), Number(site)}, event::Path::kMaxCount - 1);
  if (number != 0) return event::PathId{number};
  remarks_.Count(kNoPath);
  return outer;
}

uint32_t Dictionary::ShapeNumber(const Shape& shape) {
  if (shape == Shape()) return 0;
  const uint32_t number = shapes_.NumberOf(shape, kMaxShapes);
  if (number == 0) remarks_.Count(kNoDetail);
  return number;
}

uint32_t Dictionary::CommShapeNumber(const CommShape& shape) {
  const uint32_t number = comm_shapes_.NumberOf(shape, kMaxShapes);
  if (number == 0) remarks_.Count(kNoDetail);
  return number;
}

event::Site Dictionary::operator[](event::SiteId id) const {
  const auto& [name, function, file, line, kind, detail, arguments] = sites_[Number(id)];
  return {.id = id,
          .name = NameId{name},
          .function = NameId{function},
          .file = NameId{file},
          .line = line,
          .detail = NameId{detail},
          .kind = static_cast<event::SiteKind>(kind),
          .arguments = NameId{arguments}};
}

event::Path Dictionary::operator[](event::PathId id) const {
  const auto& [outer, site] = paths_[Number(id)];
  return {.id = id, .outer = event::PathId{outer}, .site = event::SiteId{site}};
}

}  // namespace gpurec::imports
