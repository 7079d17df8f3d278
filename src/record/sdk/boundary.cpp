#include "record/sdk/boundary.h"

#include "record/sources/common/per_thread.h"

namespace gpurec::sdk {
namespace {

std::string& LastError() {
  static auto* const errors = new sources::PerThread<std::string>();
  return errors->Get();
}

}  // namespace

gpurec_status Fail(gpurec_status status, const char* text) noexcept {
  try {
    LastError() = text;
  } catch (const std::bad_alloc&) {
    return status;  // It must speak for itself.
  }
  return status;
}

event::SiteId DefineSite(gpurec_site* site) noexcept {
  if (site == nullptr || site->size < sizeof(*site)) return event::SiteId::kNone;
  const auto text = [](const char* part) { return part != nullptr ? part : ""; };
  const event::SiteId id = ProcessRecorder::Get().AddSite({.name = text(site->name),
                                                           .function = text(site->function),
                                                           .file = text(site->file),
                                                           .line = site->line,
                                                           .kind = event::SiteKind::kZone});
  __atomic_store_n(&site->id, static_cast<uint32_t>(id), __ATOMIC_RELEASE);
  return id;
}

}  // namespace gpurec::sdk

const char* gpurec_last_error() {
  try {
    return gpurec::sdk::LastError().c_str();
  } catch (const std::bad_alloc&) {
    return "out of memory";
  }
}
