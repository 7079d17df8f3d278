#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "trace/event/health_events.h"

// What each DeviceEvent means.
namespace gpurec::event {

// The gravest is last.
enum class Culprit : uint8_t {
  kNone,     // It does no harm, or only slows the GPU.
  kProgram,  // A kernel did wrong, and the GPU is well.
  kUnknown,
  kGpu,
};

struct Xid {
  uint64_t number = 0;
  Culprit culprit = Culprit::kUnknown;
  std::string_view meaning;
};

// By NVIDIA's catalogue. Its device plugin for Kubernetes lays the same numbers to programs.
inline Xid XidOf(uint64_t number) {
  using enum Culprit;
  static constexpr auto kKnown = std::to_array<Xid>({
      {13, kProgram, "a kernel raised an exception"},
      {31, kProgram, "a kernel used a bad address"},
      {43, kProgram, "a program's work was stopped after a fault"},
      {45, kNone, "a program's work was cleared away"},
      {48, kGpu, "a memory error that ECC could not correct"},
      {62, kGpu, "a controller halted"},
      {63, kNone, "a memory row is to be replaced"},
      {64, kGpu, "a memory row could not be replaced"},
      {68, kProgram, "the video decoder raised an exception"},
      {74, kGpu, "an NVLink error"},
      {79, kGpu, "it has fallen off the bus"},
      {92, kNone, "ECC is correcting many errors"},
      {94, kGpu, "a memory error that harmed one program"},
      {95, kGpu, "a memory error that harmed every program"},
      {109, kProgram, "a context could not be switched in time"},
      {119, kGpu, "its firmware did not answer"},
      {120, kGpu, "its firmware failed"},
      {140, kGpu, "a memory error that could not be recovered"},
  });
  const auto* found = std::ranges::find(kKnown, number, &Xid::number);
  return found != kKnown.end() ? *found : Xid{number, kUnknown, "see NVIDIA's catalogue of Xids"};
}

inline Culprit CulpritOf(const DeviceEvent& event) {
  using enum Ailment;
  if (event.kind == kXid) return XidOf(event.value).culprit;
  const bool is_broken =
      event.kind == kEccUncorrected || event.kind == kRemapFailed || event.kind == kLost;
  return is_broken ? Culprit::kGpu : Culprit::kNone;
}

// It follows "reported". Events of one kind read alike, but for the number of an Xid.
inline std::string Describe(const DeviceEvent& event) {
  switch (event.kind) {
    case Ailment::kXid: return fmt::format("Xid {} ({})", event.value, XidOf(event.value).meaning);
    case Ailment::kEccCorrected: return "a memory error that ECC corrected";
    case Ailment::kEccUncorrected: return "a memory error that ECC could not correct";
    case Ailment::kRowsRemapped: return "that it has given up a memory row";
    case Ailment::kRemapPending: return "that a bad memory row waits for a reset to be replaced";
    case Ailment::kRemapFailed: return "that a bad memory row could not be replaced";
    case Ailment::kLost: return "that it can no longer be reached";
    case Ailment::kThrottledByPower: return "that its power limit holds it back";
    case Ailment::kThrottledByHeat: return "that heat holds it back";
    case Ailment::kThrottledByHardware: return "that its hardware holds it back";
    case Ailment::kUnknown: break;
  }
  return "an event that this build does not know";
}

}  // namespace gpurec::event
