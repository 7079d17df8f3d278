#pragma once

#include <span>

#include "show/view/index.h"

// The questions that a person asks of a timeline.
namespace gpurec::view {

struct Found {
  uint32_t track = 0;
  StoredSlice slice;
};

// Whether each look has `text` in its name, in any case.
std::vector<bool> MatchLooks(const Index& index, std::string_view text);

// The nearest slice of one of `looks` that starts after `time` on any track, or at it on a later
// track than `track`; or the other way about.
enum class Direction : uint8_t { kForward, kBack };
std::optional<Found> FindNext(const Index& index, const std::vector<bool>& looks, Time time,
                              uint32_t track, Direction direction);

// The longest slice of this look that touches `window` and is no longer than it. With a slice's own
// extent, that is the slice.
std::optional<Found> FindLongest(const Index& index, uint32_t track, uint32_t look, Window window);

struct Linked {
  std::vector<Found> first;
  uint64_t count = 0;  // Of them all.
};

// The call that launched an operation, or the operations that a call launched.
Linked FindLinked(const Index& index, const Found& end);

struct LookTotal {
  uint32_t look = 0;
  uint64_t count = 0;
  Duration total{};  // Only of what lies within the window.
  Duration longest{};
};

// The largest first.
std::vector<LookTotal> AddUp(const Index& index, std::span<const uint32_t> tracks, Window window);

}  // namespace gpurec::view
