#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "trace/event/counter_events.h"

// What a backend and the drain know of each other. They are in different libraries, so nothing
// here throws.
namespace gpurec::counters {

constexpr const char* kLlvmTableSymbol = "__llvm_profile_sections";

// Each translation unit of a HIP program has a table too, named by this and the unit's id.
constexpr const char* kLlvmUnitTablePrefix = "__llvm_profile_sections_";

using Address = uint64_t;  // On a device.

// The sections of a code object that tie counters to lines, and that no loader maps.
struct Coverage {
  std::string files;
  std::string regions;
};

// A table of section bounds in a device's memory, as one way of looking has found it.
struct Table {
  // The same for as long as the code object stays loaded, and never used again by its Runtime.
  uint64_t load = 0;
  Address address = 0;
  size_t bytes = 0;
  event::DeviceId device{};
  std::string uuid;                          // Or whatever else tells this device from the others.
  std::string architecture;                  // "gfx90a", "sm_90".
  std::string origin;                        // What a note calls the code object.
  std::shared_ptr<const Coverage> coverage;  // May be null.
};

// How a request to a runtime went.
struct Status {
  enum class Kind : uint8_t { kDone, kSkipped, kFailed };

  static constexpr Status Done() { return {}; }

  // Nothing is wrong and there is nothing to get, as from a code object that has just gone.
  static constexpr Status Skipped() { return {.kind = Kind::kSkipped}; }

  // `why` outlives the drain.
  static constexpr Status Failed(const char* why) { return {.kind = Kind::kFailed, .why = why}; }

  Kind kind = Kind::kDone;
  const char* why = "";
};

// A vendor's part of the drain.
// Ownership: never destroyed once it is added.
// Threads: called on any, one drain at a time. It leaves the thread's current device as it was.
class Runtime {
 public:
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // Appends every table that is loaded on any device, by all the ways it has; repeats do no harm.
  // After Done, a table that was left out is taken to be unloaded.
  virtual Status Find(std::vector<Table>& tables) noexcept = 0;

  // Reads the table's device, without waiting for running kernels. Another thread may have unloaded
  // the code object since Find.
  virtual Status Copy(const Table& table, Address from, std::span<uint8_t> to) noexcept = 0;

  // Called before the last drain: waits for the work that was launched. It may block for ever.
  virtual void AwaitIdle() noexcept {}

 protected:
  Runtime() = default;
  ~Runtime() = default;
};

// The one drain of a process. Threads: any; a drain waits for the one before it, up to a deadline.
class Drain {
 public:
  Drain(const Drain&) = delete;
  Drain& operator=(const Drain&) = delete;

  virtual void Add(Runtime& runtime) noexcept = 0;

  // Writes what each set has gained, once however many ways find it. Call it before a code object
  // or its context goes. False if something is left, which a note explains and the next run takes.
  virtual bool Run() noexcept = 0;

  // Runs now and again once the devices are idle, on a thread of its own. It gives up when that
  // gets no further, so that a stuck kernel cannot hold the exit.
  virtual void RunAtExit() noexcept = 0;

  // For counts that a vendor has already taken from the device. False if there was no room. A
  // Runtime may call this from Find.
  virtual bool Write(const event::InstructionGain& gain) noexcept = 0;
  virtual bool Write(const event::StallGain& gain) noexcept = 0;

 protected:
  Drain() = default;
  ~Drain() = default;
};

}  // namespace gpurec::counters

// It lives in libgpurec.so. Null if there is no memory for it.
extern "C" [[gnu::visibility("default")]] gpurec::counters::Drain* gpurec_backend_drain() noexcept;
