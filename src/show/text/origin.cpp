#include "show/text/origin.h"

#include <filesystem>

#include "analysis/memory/owners.h"
#include "read/model/enum_names.h"
#include "read/model/names.h"

namespace gpurec::report {

std::string PlaceText(const model::Path* place) {
  if (place == nullptr) return "(no origin)";
  std::error_code unused;
  static const std::string here = std::filesystem::current_path(unused).string() + "/";
  const std::string text = model::Describe(place->site);
  return here.size() > 2 && text.starts_with(here) ? text.substr(here.size()) : text;
}

std::string OriginText(const model::Origin& origin) {
  std::string text;
  if (origin.stack != nullptr)
    text = (origin.captured ? ", captured at " : " at ") + PlaceText(analysis::PlaceOf(origin));
  if (origin.zones != nullptr)
    text += (text.empty() ? " in zone " : ", in zone ") + model::Describe(origin.zones->site);
  return text;
}

std::string ProcessText(const model::Process& process) {
  if (process.rank) return "rank " + std::to_string(*process.rank);
  return process.pid ? "process " + std::to_string(*process.pid) : "the process";
}

std::string DeviceText(const model::Device* device) {
  return device != nullptr ? "device " + std::to_string(device->ordinal) : "no one device";
}

std::string PoolText(const model::Pool& pool) {
  return pool.name != nullptr ? pool.name->text : model::kNoName;
}

std::string WhoHolds(const model::Pool& pool, const analysis::CachedPools& cached) {
  const model::Pool* inner = cached.InnerOf(pool);
  return "a caching allocator reuses these blocks; to know who holds them, " +
         (inner != nullptr ? "see " + PoolText(*inner) : "record PyTorch with --memory pools");
}

}  // namespace gpurec::report
