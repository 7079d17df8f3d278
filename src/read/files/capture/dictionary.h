#pragma once

#include <array>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/flat_map.h"
#include "read/files/parse/remarks.h"
#include "trace/event/events.h"

namespace gpurec::imports {

uint64_t HashOf(std::string_view bytes);

// What many runs of one kernel have in common.
struct Shape {
  std::array<uint32_t, 3> grid{};  // In blocks.
  std::array<uint32_t, 3> block{};
  uint32_t registers = 0;
  event::Maybe shared_bytes{};
  event::Maybe local_bytes{};
  uint32_t graph = 0;
  uint32_t node = 0;
  uint32_t collective = 0;  // The number of its CommShape.

  bool operator==(const Shape&) const = default;
};

// Of a grid that is given in work-items. The last block of an axis need not be full.
constexpr std::array<uint32_t, 3> BlocksOf(std::array<uint32_t, 3> grid,
                                           const std::array<uint32_t, 3>& block) {
  for (size_t axis = 0; axis < grid.size(); ++axis)
    grid[axis] = grid[axis] > 0 && block[axis] > 0 ? ((grid[axis] - 1) / block[axis]) + 1 : 0;
  return grid;
}

// What many calls of one collective have in common.
struct CommShape {
  uint64_t group = 0;  // 0 if unknown, as is the size.
  uint64_t bytes = 0;
  uint32_t group_size = 0;
  event::NameId ranks{};  // The group's, as PyTorch lists them. They may tell the `member`.
  event::Maybe member{};
  event::Maybe peer{};
  uint32_t flags = 0;  // These three as in event::Collective.
  event::CommFunction function{};
  event::DataType datatype{};
  uint16_t peer_is_of_job = 0;  // It is a rank of the job, and not a place in the group.

  bool operator==(const CommShape&) const = default;
};

// Numbers the distinct values of a struct that has no padding, from 1. The blank one is 0.
template <class Value>
class Numbering {
 public:
  // 0 if `value` is new and there are already `limit`.
  uint32_t NumberOf(const Value& value, size_t limit) {
    if (const auto found = numbers_.find(value); found != numbers_.end()) return found->second;
    if (values_.size() > limit) return 0;
    values_.push_back(value);
    return numbers_[value] = static_cast<uint32_t>(values_.size() - 1);
  }

  const Value& operator[](uint32_t number) const { return values_[number]; }

 private:
  struct Hash {
    static_assert(std::has_unique_object_representations_v<Value>);

    size_t operator()(const Value& value) const {
      return HashOf({reinterpret_cast<const char*>(&value), sizeof(value)});
    }
  };

  std::vector<Value> values_{Value()};
  FlatMap<Value, uint32_t, Hash> numbers_;
};

// The names, sites, paths and shapes of one file, within the limits of a trace. What is past them
// becomes unknown, with a remark.
// Ownership: borrows `remarks`.
// Threads: one at a time.
class Dictionary {
 public:
  // In eighths of the room: when it runs short, the lesser names are refused first.
  enum class Worth : uint8_t { kDetail = 4, kZone = 6, kKernel = 7, kNote = 8 };

  explicit Dictionary(Remarks& remarks) : remarks_(remarks) {}

  event::NameId Name(std::string_view text, Worth worth = Worth::kKernel);

  // `site.id` is ignored.
  event::SiteId Site(const event::Site& site);
  event::SiteId Zone(std::string_view name, event::SiteKind kind = event::SiteKind::kZone,
                     std::string_view detail = {}, std::string_view arguments = {});

  // `outer` itself, if there is no room for more.
  event::PathId Path(event::PathId outer, event::SiteId site);

  uint32_t ShapeNumber(const Shape& shape);
  uint32_t CommShapeNumber(const CommShape& shape);

  std::string_view operator[](event::NameId id) const { return texts_[static_cast<size_t>(id)]; }
  event::Site operator[](event::SiteId id) const;
  event::Path operator[](event::PathId id) const;
  const Shape& shape(uint32_t number) const { return shapes_[number]; }
  const CommShape& comm_shape(uint32_t number) const { return comm_shapes_[number]; }

 private:
  struct TextHash {
    size_t operator()(std::string_view text) const { return HashOf(text); }
  };

  using SiteKey = std::array<uint32_t, 7>;
  using PathKey = std::array<uint32_t, 2>;

  Remarks& remarks_;
  std::deque<std::string> texts_{""};
  FlatMap<std::string_view, event::NameId, TextHash> names_;
  size_t text_bytes_ = 0;
  Numbering<SiteKey> sites_;
  Numbering<PathKey> paths_;
  Numbering<Shape> shapes_;
  Numbering<CommShape> comm_shapes_;
};

// For the fields of a Record, which hold ids of several kinds.
template <class Id>
constexpr uint32_t Number(Id id) {
  return static_cast<uint32_t>(id);
}

}  // namespace gpurec::imports
