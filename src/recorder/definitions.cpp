#include "recorder/definitions.h"

namespace gpurec::recorder {

using event::Name;
using event::NameId;

NameId Definitions::Add(std::string_view text) {
  if (text.empty()) return NameId::kNone;
  text = text.substr(0, Name::kMaxBytes);
  if (const auto found = names_.find(text); found != names_.end()) return found->second;
  if (texts_.size() == Name::kMaxCount || name_bytes_ + text.size() > Name::kMaxTotalBytes) {
    return NameId::kNone;
  }

  const std::string_view kept = texts_.emplace_back(text);
  const NameId id{static_cast<uint32_t>(texts_.size())};
  name_bytes_ += kept.size();
  for (size_t offset = 0; offset < kept.size(); offset += ring::RingWriter::kMaxTextBytes) {
    entries_.emplace_back(Name{.id = id,
                               .offset = static_cast<uint32_t>(offset),
                               .text = kept.substr(offset, ring::RingWriter::kMaxTextBytes)});
  }
  names_.emplace(kept, id);
  return id;
}

event::SiteId Definitions::Add(event::Site site) {
  const SiteKey key(site.name, site.function, site.file, site.line);
  if (const auto found = site_ids_.find(key); found != site_ids_.end()) return found->second;
  if (sites_.size() == event::Site::kMaxCount) return event::SiteId::kNone;
  site.id = event::SiteId{static_cast<uint32_t>(sites_.size() + 1)};
  entries_.emplace_back(sites_.emplace_back(site));
  return site_ids_[key] = site.id;
}

event::DeviceId Definitions::Add(event::Device device) {
  if (devices_ == event::Device::kMaxCount) return event::DeviceId::kNone;
  device.id = event::DeviceId{++devices_};
  entries_.emplace_back(device);
  return device.id;
}

event::PoolId Definitions::Add(event::Pool pool) {
  if (pools_ == event::Pool::kMaxCount) return event::PoolId::kNone;
  pool.id = event::PoolId{++pools_};
  entries_.emplace_back(pool);
  return pool.id;
}

void Definitions::Add(event::Note note) {
  if (note.text != NameId::kNone && notes_.insert(note.text).second) entries_.emplace_back(note);
}

// NOLINTNEXTLINE(bugprone-exception-escape): an entry always has a value.
bool Definitions::Tell(Channel& channel) const noexcept {
  const auto append = [&](const auto& entry) { return channel.definitions.Append(entry); };
  for (; channel.defined < entries_.size(); ++channel.defined) {
    if (!std::visit(append, entries_[channel.defined])) return false;
  }
  return true;
}

const char* Definitions::TextOf(NameId id) const {
  const size_t index = static_cast<size_t>(id) - 1;
  return index < texts_.size() ? texts_[index].c_str() : nullptr;
}

event::Site Definitions::Find(event::SiteId id) const {
  const size_t index = static_cast<size_t>(id) - 1;
  return index < sites_.size() ? sites_[index] : event::Site();
}

}  // namespace gpurec::recorder
