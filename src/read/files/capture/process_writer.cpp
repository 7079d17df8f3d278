#include "read/files/capture/process_writer.h"

#include <ranges>

namespace gpurec::imports {

bool ProcessWriter::IdSet::Insert(uint32_t id) {
  if (id >= has_.size()) has_.resize(id + 1);
  if (has_[id]) return false;
  has_[id] = true;
  return true;
}

event::NameId ProcessWriter::Use(event::NameId id) {
  if (names_.Insert(Number(id))) {
    Add(event::Name{.id = id, .text = capture_.dictionary[id]});
    FlushIfFull();
  }
  return id;
}

event::SiteId ProcessWriter::Use(event::SiteId id) {
  if (sites_.Insert(Number(id))) {
    const event::Site site = capture_.dictionary[id];
    for (const event::NameId name :
         {site.name, site.function, site.file, site.detail, site.arguments})
      Use(name);
    Add(site);
  }
  return id;
}

event::PathId ProcessWriter::Use(event::PathId id) {
  std::vector<event::Path> undefined;
  for (event::PathId at = id; paths_.Insert(Number(at)); at = undefined.back().outer) {
    undefined.push_back(capture_.dictionary[at]);
  }
  for (const event::Path& path : std::views::reverse(undefined)) {
    Use(path.site);
    Add(path);
  }
  return id;
}

event::DeviceId ProcessWriter::Use(event::DeviceId id) {
  if (devices_.Insert(Number(id))) {
    event::Device device = capture_.device(static_cast<uint16_t>(id));
    device.api = capture_.api;
    Use(device.name);
    Use(device.uuid);
    Add(device);
  }
  return id;
}

event::PoolId ProcessWriter::Use(event::PoolId id) {
  if (pools_.Insert(Number(id))) {
    const event::Pool pool = capture_.pool(Number(id)).definition;
    Use(pool.name);
    Use(pool.device);
    Add(pool);
  }
  return id;
}

event::Origin ProcessWriter::Use(const event::Origin& origin) {
  Use(origin.zones);
  Use(origin.stack);
  return origin;
}

void ProcessWriter::Flush() {
  if (!encoder_.empty()) store_(encoder_.Finish(format::ChunkType::kEvents, number_));
}

void ProcessWriter::FlushIfFull() {
  if (encoder_.IsFull()) Flush();
}

}  // namespace gpurec::imports
