#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/ranks/collectives.h"

// Finds the parts of different ranks that belong together.
namespace gpurec::analysis {

// The series of the ranks that meet each other: a group, or a sender and its receiver.
struct Circle {
  struct Member {
    size_t rank = 0;  // An index of the logs.
    const Series* series = nullptr;
    uint64_t shift = 0;  // From a sequence of the first member's to its own. It may wrap.
  };

  // The parts of one collective or message, by member.
  using Meeting = std::span<const Part* const>;

  const Series::Key& key() const { return members.front().series->key; }
  bool is_of_messages() const { return event::IsMessage(key().lane.first); }

  // Of a pipeline whose file does not say which stage each kernel meets.
  bool has_unknown_partners() const {
    if (!links_stages) return false;
    return is_of_messages() ? key().lane.second == event::Maybe::kUnknown
                            : std::max<size_t>(size, members.size()) > 2;
  }

  // Calls `visit` for each part of the first member's that is in the sample. The meeting has null
  // for a member that lacks it.
  void ForEachMeeting(const std::function<void(Meeting)>& visit) const;

  std::vector<Member> members;
  uint64_t stride = 1;
  uint32_t size = 0;          // How many members it should have. 0 if unknown.
  bool links_stages = false;  // Its members are stages of one pipeline.
  bool comparable = true;     // If not, nothing says that these ranks meet.
};

// Ownership: the result points into `logs`.
std::vector<Circle> FindCircles(std::span<const Communication* const> logs);

// By how much the second member's clock is behind the first's, if they have parts in common.
std::optional<Duration> ClockOffsetBetween(const Circle::Member& first,
                                           const Circle::Member& other);

}  // namespace gpurec::analysis
