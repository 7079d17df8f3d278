#include "record/recorder/definitions.h"

#include <algorithm>
#include <utility>

namespace gpurec::recorder {

using event::Name;
using event::NameId;

namespace {

// How full the tables may be for each to add to them. Frames are as labels, and the last quarter is
// for kernels, calls and notes.
constexpr size_t kQuartersForZones = 2;
constexpr size_t kQuartersForLabels = 3;

uint64_t KeyOf(const event::Path& path) {
  return (uint64_t{static_cast<uint32_t>(path.outer)} << 32) | static_cast<uint32_t>(path.site);
}

}  // namespace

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
  const SiteKey key(site.name, site.function, site.file, site.detail, site.arguments, site.line,
                    site.kind);
  if (const auto found = site_ids_.find(key); found != site_ids_.end()) return found->second;
  if (sites_.size() == event::Site::kMaxCount) return event::SiteId::kNone;
  site.id = event::SiteId{static_cast<uint32_t>(sites_.size() + 1)};
  entries_.emplace_back(sites_.emplace_back(site));
  return site_ids_[key] = site.id;
}

event::PathId Definitions::Add(event::Path path) {
  if (const event::PathId known = Find(path); known != event::PathId::kNone) return known;
  if (innermost_.size() == event::Path::kMaxCount) return event::PathId::kNone;
  innermost_.push_back(path.site);
  path.id = event::PathId{static_cast<uint32_t>(innermost_.size())};
  entries_.emplace_back(path);
  return path_ids_[KeyOf(path)] = path.id;
}

bool Definitions::Add(event::Label label) {
  if (labels_given_ == event::Label::kMaxCount) return false;
  if (std::exchange(labels_[{label.thread, label.stream}], label.name) == label.name) return true;
  ++labels_given_;
  entries_.emplace_back(label);
  return true;
}

bool Definitions::HasNameWith(std::string_view part) const {
  return std::ranges::any_of(
      texts_, [&](const std::string& text) { return text.find(part) != std::string::npos; });
}

std::vector<event::SiteId> Definitions::SitesNamed(std::string_view name) const {
  const NameId id = FindName(name);
  std::vector<event::SiteId> found;
  for (const event::Site& site : sites_) {
    if (site.name == id) found.push_back(site.id);
  }
  return found;
}

bool Definitions::NamesFillUnder(size_t quarters) const {
  return texts_.size() * 4 < Name::kMaxCount * quarters &&
         name_bytes_ * 4 < Name::kMaxTotalBytes * quarters;
}

bool Definitions::HasRoomFor(std::string_view label) const {
  return NamesFillUnder(kQuartersForLabels) || Has(label);
}

bool Definitions::HasRoomFor(const SiteText& text) const {
  const size_t quarters = text.is_frame() ? kQuartersForLabels : kQuartersForZones;
  if (sites_.size() * 4 < event::Site::kMaxCount * quarters && NamesFillUnder(quarters))
    return true;
  return Find(text) != event::SiteId::kNone;
}

event::SiteId Definitions::Find(const SiteText& text) const {
  const auto found =
      site_ids_.find({FindName(text.name), FindName(text.function), FindName(text.file),
                      FindName(text.detail), FindName(text.arguments), text.line, text.kind});
  return found != site_ids_.end() ? found->second : event::SiteId::kNone;
}

event::PathId Definitions::Find(const event::Path& path) const {
  const auto found = path_ids_.find(KeyOf(path));
  return found != path_ids_.end() ? found->second : event::PathId::kNone;
}

// The rest is for paths that end in the mark of a cut.
bool Definitions::HasRoomFor(const event::Path& path) const {
  return innermost_.size() < event::Path::kMaxCount / 16 * 15 || path_ids_.contains(KeyOf(path));
}

NameId Definitions::FindName(std::string_view text) const {
  if (text.empty()) return NameId::kNone;
  const auto found = names_.find(text.substr(0, Name::kMaxBytes));
  return found != names_.end() ? found->second : kUndefined;
}

event::DeviceId Definitions::Add(event::Device device) {
  // Each of the SDK's streams may name its GPU again.
  event::DeviceId& named = named_gpus_[{device.api, device.ordinal, device.name, device.uuid}];
  if (device.api == event::Api::kUnknown && named != event::DeviceId::kNone) return named;
  if (devices_ == event::Device::kMaxCount) return event::DeviceId::kNone;
  named = device.id = event::DeviceId{++devices_};
  entries_.emplace_back(device);
  if (device.api == event::Api::kCuda || device.api == event::Api::kHsa)
    gpus_[device.ordinal] = device.id;
  return device.id;
}

event::PoolId Definitions::Add(event::Pool pool) {
  if (pools_ == event::Pool::kMaxCount) return event::PoolId::kNone;
  pool.id = event::PoolId{++pools_};
  entries_.emplace_back(pool);
  return pool.id;
}

void Definitions::Add(event::Note note, bool is_passing) {
  if (note.text == NameId::kNone || !notes_.insert(note.text).second) return;
  Entry& entry = entries_.emplace_back(note);
  if (is_passing) passing_notes_.push_back(std::get_if<event::Note>(&entry));
}

void Definitions::WithdrawPassingNotes() noexcept {
  for (event::Note* note : passing_notes_) notes_.erase(std::exchange(note->text, NameId::kNone));
  passing_notes_.clear();
}

// NOLINTNEXTLINE(bugprone-exception-escape): an entry always has a value.
bool Definitions::Tell(Channel& channel) const noexcept {
  const auto append = [&](const auto& entry) { return channel.definitions.Append(entry); };
  for (; channel.defined < entries_.size(); ++channel.defined) {
    const Entry& entry = entries_[channel.defined];
    const auto* note = std::get_if<event::Note>(&entry);
    if (note != nullptr && note->text == NameId::kNone) continue;
    if (!std::visit(append, entry)) return false;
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

event::SiteKind Definitions::KindOfInnermost(event::PathId id) const {
  const size_t index = static_cast<size_t>(id) - 1;
  return index < innermost_.size() ? Find(innermost_[index]).kind : event::SiteKind::kUnknown;
}

event::DeviceId Definitions::FindGpu(uint32_t ordinal) const {
  const auto found = gpus_.find(ordinal);
  return found != gpus_.end() ? found->second : event::DeviceId::kNone;
}

}  // namespace gpurec::recorder
