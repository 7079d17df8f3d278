#pragma once

#include <gpurec/gpurec.h>

#include "base/c_structs.h"
#include "record/recorder/process_recorder.h"

// What every function of the C ABI does on its way in and out.
namespace gpurec::sdk {

using c_abi::Failure;
using c_abi::Load;
using c_abi::Store;
using recorder::ProcessRecorder;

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

// Defines a site on its first use.
event::SiteId DefineSite(gpurec_site* site) noexcept;

// kNone until then.
inline event::SiteId KnownIdOf(const gpurec_site* site) noexcept {
  return event::SiteId{site != nullptr ? __atomic_load_n(&site->id, __ATOMIC_ACQUIRE) : 0};
}

inline event::SiteId IdOf(gpurec_site* site) noexcept {
  const event::SiteId id = KnownIdOf(site);
  return id != event::SiteId::kNone ? id : DefineSite(site);
}

// The recorder of this thread, or null if nothing is being recorded.
inline recorder::ThreadRecorder* Recording() noexcept {
  return gpurec_recording() != 0 ? ProcessRecorder::Thread() : nullptr;
}

// Only after Recording has given a recorder.
inline Time Now() noexcept { return ProcessRecorder::Get().clock().Now(); }

}  // namespace gpurec::sdk
