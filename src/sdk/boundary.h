#pragma once

#include <gpurec/gpurec.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "base/error.h"
#include "recorder/process_recorder.h"

// What every function of the C ABI does on its way in and out.
namespace gpurec::sdk {

using recorder::ProcessRecorder;

// An Error with the status that the caller gets for it.
class Failure : public Error {
 public:
  Failure(gpurec_status status, const std::string& text) : Error(text), status_(status) {}

  gpurec_status status() const { return status_; }

 private:
  gpurec_status status_;
};

// Keeps `text` for gpurec_last_error, and returns `status`.
gpurec_status Fail(gpurec_status status, const char* text) noexcept;

// Runs `work`, which returns a status, and turns what it throws into one.
template <class Work>
gpurec_status Catching(Work&& work) noexcept {
  try {
    return work();
  } catch (const Failure& failure) {
    return Fail(failure.status(), failure.what());
  } catch (const std::exception& error) {
    return Fail(GPUREC_ERROR_SYSTEM, error.what());
  }
}

// A copy of a caller's struct, which may be from an older or a newer header. Throws Failure.
template <class Struct>
Struct Load(const Struct* given) {
  if (given == nullptr || given->size <= sizeof(given->size)) {
    throw Failure(GPUREC_ERROR_ARGUMENT,
                  "a struct is null or has no size; set it up with GPUREC_INIT");
  }
  Struct copy{};
  std::memcpy(&copy, given, std::min(given->size, sizeof(copy)));
  return copy;
}

// Writes as much of `value` as the caller's struct has room for. Throws Failure.
template <class Struct>
void Store(Struct value, Struct* given) {
  value.size = Load(given).size;
  std::memcpy(given, &value, std::min(value.size, sizeof(value)));
}

// Defines a site on its first use.
event::SiteId DefineSite(gpurec_site* site) noexcept;

inline event::SiteId IdOf(gpurec_site* site) noexcept {
  const uint32_t id = site != nullptr ? __atomic_load_n(&site->id, __ATOMIC_ACQUIRE) : 0;
  return id != 0 ? event::SiteId{id} : DefineSite(site);
}

// The recorder of this thread, or null if nothing is being recorded.
inline recorder::ThreadRecorder* Recording() noexcept {
  return gpurec_recording() != 0 ? ProcessRecorder::Thread() : nullptr;
}

// Only after Recording has given a recorder.
inline Time Now() noexcept { return ProcessRecorder::Get().clock().Now(); }

}  // namespace gpurec::sdk
