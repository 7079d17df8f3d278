#pragma once

#include <cstdint>
#include <string_view>

#include "base/clock.h"
#include "event/events.h"

namespace gpurec::recorder {

// Backends and libgpurec.so ship together. This catches a mix of two installs.
constexpr uint32_t kBackendAbi = 1;

// What a backend records through. It lives in libgpurec.so, so one serves every backend of a
// process; only this table of functions crosses between the libraries.
// Ownership: never destroyed. A forked child has it too, with the same ids and a ring of its own.
// Threads: any. Nothing here throws, and an event that finds no room is counted as lost. Events
// take no lock and allocate only for a thread's first; definitions take a short lock.
class Recorder {
 public:
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  const Clock& clock() const { return clock_; }

  // kNone if the name could not be stored; asking again later may succeed.
  virtual event::NameId Intern(std::string_view text) noexcept = 0;

  // Gives the device its id, or kNone.
  virtual event::DeviceId AddDevice(event::Device device) noexcept = 0;

  // Tells the user, once, what is wrong and how to fix it.
  virtual void Note(std::string_view text) noexcept = 0;

  // After true, the same thread must call End, which always finds room.
  [[nodiscard]] virtual bool Begin(const event::Call& call) noexcept = 0;
  [[nodiscard]] virtual bool Begin(const event::Launch& launch) noexcept = 0;
  virtual void End(const event::CallEnd& end) noexcept = 0;

  virtual void Report(const event::Kernel& kernel) noexcept = 0;
  virtual void Report(const event::Transfer& transfer) noexcept = 0;
  virtual void Report(const event::ClockError& error) noexcept = 0;

  virtual void Lose(event::LossKind kind, uint64_t count) noexcept = 0;

 protected:
  Recorder() = default;
  ~Recorder() = default;

  void SetClock(const Clock& clock) { clock_ = clock; }

 private:
  Clock clock_;
};

}  // namespace gpurec::recorder

// This process's recorder. Null unless `gpurec run` is recording it.
extern "C" [[gnu::visibility("default")]] gpurec::recorder::Recorder* gpurec_backend_recorder(
    uint32_t abi) noexcept;
