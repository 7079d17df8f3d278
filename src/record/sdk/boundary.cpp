#include "record/sdk/boundary.h"

#include <gpurec/adapter.h>

#include <utility>

#include "record/sdk/streams/device.h"
#include "record/sources/common/per_thread.h"

namespace gpurec::sdk {
namespace {

struct Errors {
  std::string last;
  std::string of_device;  // That no failure of ours has told yet.
};

Errors& OwnErrors() {
  static auto* const errors = new sources::PerThread<Errors>();
  return errors->Get();
}

template <class Change>
gpurec_status Keep(gpurec_status status, Change change) noexcept {
  try {
    change(OwnErrors());
  } catch (const std::bad_alloc&) {
    return status;  // It must speak for itself.
  }
  return status;
}

}  // namespace

gpurec_status Fail(gpurec_status status, const char* text) noexcept {
  return Keep(status, [&](Errors& errors) { errors.last = text; });
}

gpurec_status FailForDevice(gpurec_status status, const char* text) noexcept {
  return Keep(status, [&](Errors& errors) {
    const std::string cause = std::exchange(errors.of_device, {});
    errors.last = cause.empty() ? text : text + (": " + cause);
  });
}

void ForgetDeviceFailure() noexcept {
  Keep(GPUREC_OK, [](Errors& errors) { errors.of_device.clear(); });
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

gpurec_status gpurec_adapter_fail(gpurec_status status, const char* what, const char* why) {
  return gpurec::sdk::Keep(status, [&](auto& errors) {
    std::string text = what != nullptr ? what : "the device failed";
    if (why != nullptr) text += std::string(" (") + why + ")";
    errors.last = errors.of_device = text;
  });
}

const char* gpurec_last_error() {
  try {
    return gpurec::sdk::OwnErrors().last.c_str();
  } catch (const std::bad_alloc&) {
    return "out of memory";
  }
}
