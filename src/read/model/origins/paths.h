#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "base/flat_map.h"
#include "read/model/rows.h"

namespace gpurec::model {

// One frame of one stack.
struct Frame {
  const Path* stack = nullptr;
  const Path* at = nullptr;
};

// One Path for each distinct chain of sites.
// Ownership: owns the paths, which never move.
class Paths {
 public:
  // A deeper path stands for itself with nothing added.
  static constexpr uint32_t kMaxDepth = 1024;

  // The ids of one whose paths are in no table count down, so that none is another's.
  enum class Listed : uint8_t { kYes, kNo };
  explicit Paths(Listed listed = Listed::kYes) : id_step_(listed == Listed::kYes ? 1 : -1) {}

  const Path* Intern(const Path* outer, const Site& site);

  // Null if it has not been interned.
  const Path* Find(const Path* outer, const Site& site) const;

  // Gives a stack its rows in the table of frames.
  void NoteStack(const Path* stack) {
    if (stack != nullptr) used_as_stack_[static_cast<size_t>(stack->id) - 1] = true;
  }

  std::vector<Frame> Frames() const;
  const std::deque<Path>& all() const { return paths_; }

  // About what they take.
  size_t bytes() const { return paths_.size() * (sizeof(Path) + (2 * sizeof(Key))); }

 private:
  using Key = std::pair<const Path*, Site>;

  struct Hash {
    size_t operator()(const Key& key) const;
  };

  Id id_step_;
  std::deque<Path> paths_;
  std::deque<OperatorCost> costs_;
  std::vector<bool> used_as_stack_;
  FlatMap<Key, const Path*, Hash> by_content_;
};

// Whether a source file or a binary is installed software, and so not the user's own code.
bool IsLibraryFile(std::string_view file);

}  // namespace gpurec::model
