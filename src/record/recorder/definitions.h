#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "record/recorder/channel.h"
#include "record/recorder/site_text.h"

namespace gpurec::recorder {

// All that other events refer to: names, devices, sites, paths, labels, pools and notes. It is kept
// for the life of the process, so an id holds in every session and in a forked child, whose rings
// are told it afresh. Past the limits in the events, an Add gives kNone. Threads: under the
// ProcessRecorder's lock. May throw std::bad_alloc.
class Definitions {
 public:
  event::NameId Add(std::string_view text);
  event::SiteId Add(event::Site site);  // The same site gets the same id.
  event::PathId Add(event::Path path);  // So does the same path.
  bool Add(event::Label label);
  event::DeviceId Add(event::Device device);
  event::PoolId Add(event::Pool pool);
  void Add(event::Note note, bool is_passing);

  // Later channels are not told those, unless they are added again.
  void WithdrawPassingNotes() noexcept;

  bool Has(std::string_view text) const { return FindName(text) != kUndefined; }
  bool HasNameWith(std::string_view part) const;
  bool has_devices() const { return devices_ > 0; }
  std::vector<event::SiteId> SitesNamed(std::string_view name) const;

  // Whether it is there, or else fits in the share of the limits that its kind may have. A program
  // can make up ranges and code without end, and kernels must still get their names.
  bool HasRoomFor(std::string_view label) const;
  bool HasRoomFor(const SiteText& text) const;
  bool HasRoomFor(const event::Path& path) const;

  // Writes what the channel lacks. False if some of that found no room.
  bool Tell(Channel& channel) const noexcept;

  // Null for kNone. It never moves.
  const char* TextOf(event::NameId id) const;
  event::Site Find(event::SiteId id) const;
  event::SiteId Find(const SiteText& text) const;  // These two give kNone unless it is there.
  event::PathId Find(const event::Path& path) const;
  event::SiteKind KindOfInnermost(event::PathId id) const;

  // The last GPU of that number that a backend other than OpenCL's defined.
  event::DeviceId FindGpu(uint32_t ordinal) const;

 private:
  using Entry = std::variant<event::Name, event::Device, event::Note, event::Site, event::Path,
                             event::Label, event::Pool>;
  using SiteKey = std::tuple<event::NameId, event::NameId, event::NameId, event::NameId,
                             event::NameId, uint32_t, event::SiteKind>;

  static constexpr event::NameId kUndefined{UINT32_MAX};

  event::NameId FindName(std::string_view text) const;
  bool NamesFillUnder(size_t quarters) const;

  std::deque<Entry> entries_;
  std::deque<std::string> texts_;                              // By id, from 1.
  std::unordered_map<std::string_view, event::NameId> names_;  // Keys point into `texts_`.
  size_t name_bytes_ = 0;
  std::deque<event::Site> sites_;
  std::map<SiteKey, event::SiteId> site_ids_;
  std::unordered_map<uint64_t, event::PathId> path_ids_;
  std::deque<event::SiteId> innermost_;  // By path, from 1.
  std::map<std::pair<uint32_t, event::StreamId>, event::NameId> labels_;
  size_t labels_given_ = 0;
  std::map<uint32_t, event::DeviceId> gpus_;
  std::map<std::tuple<event::Api, uint32_t, event::NameId, event::NameId>, event::DeviceId>
      named_gpus_;
  uint32_t devices_ = 0;
  uint32_t pools_ = 0;
  std::set<event::NameId> notes_;
  std::vector<event::Note*> passing_notes_;  // In `entries_`, where a withdrawn one has no text.
};

}  // namespace gpurec::recorder
