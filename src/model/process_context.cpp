#include "model/process_context.h"

#include <algorithm>

namespace gpurec::model {

void ProcessContext::Define(const event::Name& piece) {
  if (texts_.Add(piece)) names_.erase(piece.id);
}

void ProcessContext::Define(const event::Device& device) {
  const auto index = static_cast<size_t>(device.id);
  if (index == 0 || index > event::Device::kMaxCount || FindDevice(device.id).row != nullptr) {
    return;
  }
  devices_.resize(std::max(devices_.size(), index + 1));
  devices_[index].row = &builder_.AddDevice({.host = process_.run->host,
                                             .api = device.api,
                                             .ordinal = device.ordinal,
                                             .uuid = texts_.Text(device.uuid),
                                             .name = texts_.Text(device.name),
                                             .memory_bytes = device.memory_bytes,
                                             .multiprocessors = device.multiprocessors});
}

const Name* ProcessContext::InternName(event::NameId id) {
  const std::string* text = texts_.Find(id);
  if (text == nullptr) return nullptr;
  return names_[id] = builder_.catalog().names.Intern(*text);
}

}  // namespace gpurec::model
