#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

#include "recorder/channel.h"

namespace gpurec::recorder {

// All that other events refer to: names, devices, sites, pools and notes. It is kept for the life
// of the process, so an id holds in every session and in a forked child, whose rings are told it
// afresh. Past the limits in the events, an Add gives kNone. Threads: under the ProcessRecorder's
// lock. May throw std::bad_alloc.
class Definitions {
 public:
  event::NameId Add(std::string_view text);
  event::SiteId Add(event::Site site);  // The same site gets the same id.
  event::DeviceId Add(event::Device device);
  event::PoolId Add(event::Pool pool);
  void Add(event::Note note);

  // Writes what the channel lacks. False if some of that found no room.
  bool Tell(Channel& channel) const noexcept;

  // Null for kNone. It never moves.
  const char* TextOf(event::NameId id) const;
  event::Site Find(event::SiteId id) const;

 private:
  using Entry = std::variant<event::Name, event::Device, event::Note, event::Site, event::Pool>;
  using SiteKey = std::tuple<event::NameId, event::NameId, event::NameId, uint32_t>;

  std::deque<Entry> entries_;
  std::deque<std::string> texts_;                              // By id, from 1.
  std::unordered_map<std::string_view, event::NameId> names_;  // Keys point into `texts_`.
  size_t name_bytes_ = 0;
  std::deque<event::Site> sites_;
  std::map<SiteKey, event::SiteId> site_ids_;
  uint32_t devices_ = 0;
  uint32_t pools_ = 0;
  std::set<event::NameId> notes_;
};

}  // namespace gpurec::recorder
