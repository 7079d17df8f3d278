#include "recorder/definitions.h"

#include <unistd.h>

#include "base/process.h"

namespace gpurec::recorder {

using event::Name;
using event::NameId;

Definitions::Definitions(const ring::Ring& ring, const Clock& clock)
    : ring_(ring), clock_(clock), writer_(ring, ring::Family::kDefinitions, 0) {}

template <class Event>
bool Definitions::Append(const Event& event) {
  if (writer_.Append(event)) return true;
  ring::CountLoss(ring_, event::LossKind::kDefinitionRingFull, 1, clock_.Now());
  return false;
}

NameId Definitions::Intern(std::string_view text) {
  if (text.empty()) return NameId::kNone;
  text = text.substr(0, Name::kMaxBytes);
  const std::scoped_lock lock(mutex_);
  if (const auto found = names_.find(text); found != names_.end()) return found->second;
  if (name_count_ == Name::kMaxCount || name_bytes_ + text.size() > Name::kMaxTotalBytes) {
    ring::CountLoss(ring_, event::LossKind::kNameLimit, 1, clock_.Now());
    return NameId::kNone;
  }

  const NameId id{name_count_ + 1};
  for (size_t offset = 0; offset < text.size(); offset += ring::RingWriter::kMaxTextBytes) {
    const Name piece{.id = id,
                     .offset = static_cast<uint32_t>(offset),
                     .text = text.substr(offset, ring::RingWriter::kMaxTextBytes)};
    if (!Append(piece)) return NameId::kNone;
    name_count_ = static_cast<uint32_t>(id);  // Spent from its first piece on.
    name_bytes_ += piece.text.size();
  }
  names_.emplace(texts_.emplace_back(text), id);
  return id;
}

event::DeviceId Definitions::AddDevice(event::Device device) {
  const std::scoped_lock lock(mutex_);
  device.id = event::DeviceId{device_count_ + 1};
  if (device_count_ == event::Device::kMaxCount || !Append(device)) return event::DeviceId::kNone;
  ++device_count_;
  return device.id;
}

void Definitions::Note(std::string_view text) {
  const NameId id = Intern(text);
  const std::scoped_lock lock(mutex_);
  if (id != NameId::kNone && !notes_.contains(id) && Append(event::Note{.text = id})) {
    notes_.insert(id);
  }
}

void Definitions::DescribeProcess() {
  const pid_t pid = getpid();
  const event::ProcessStart start{.time = clock_.Now(),
                                  .birth = BirthOf(pid).value_or(0),
                                  .pid = static_cast<uint32_t>(pid),
                                  .parent_pid = static_cast<uint32_t>(getppid()),
                                  .rank = event::ToMaybe(RankFromEnvironment()),
                                  .command = Intern(CommandOf(pid))};
  const std::scoped_lock lock(mutex_);
  Append(start);
}

}  // namespace gpurec::recorder
