#include "analysis/live/triggers.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "base/text.h"
#include "read/model/enum_names.h"

namespace gpurec::analysis {
namespace {

constexpr auto kPlainKinds =
    std::to_array({TriggerKind::kSlowStep, TriggerKind::kHang, TriggerKind::kFault,
                   TriggerKind::kOutOfMemory, TriggerKind::kGpuError, TriggerKind::kCall});

[[noreturn]] void Refuse(std::string_view word) {
  throw UsageError("--save-when '" + std::string(word) +
                   "' is not an event; choose from slow-step, slow-step:TIME, zone:NAME:TIME, "
                   "hang, hang:TIME, fault, out-of-memory, gpu-error, call and all, with a TIME "
                   "such as 200ms");
}

std::optional<Duration> ParseLimit(std::string_view text) {
  const std::optional<Duration> time = ParseDuration(text);
  return time > Duration::zero() && time < std::chrono::years(10) ? time : std::nullopt;
}

// A zone's name may have commas and colons, so it ends at the first time that ends an event.
size_t TakeZone(std::string_view rest, Triggers& triggers) {
  constexpr size_t kStart = std::string_view("zone:").size();
  for (size_t end = 0; end < rest.size();) {
    end = std::min(rest.find(',', end + 1), rest.size());
    const size_t colon = rest.rfind(':', end - 1);
    const std::optional<Duration> limit = ParseLimit(rest.substr(colon + 1, end - colon - 1));
    if (!limit || colon <= kStart) continue;
    triggers.kinds.insert(TriggerKind::kZone);
    triggers.zone_limits[ValidUtf8(rest.substr(kStart, colon - kStart))] = *limit;
    return end;
  }
  Refuse(rest);
}

// Returns the length of the first event.
size_t TakeEvent(std::string_view rest, Triggers& triggers) {
  if (rest.starts_with("zone:")) return TakeZone(rest, triggers);
  const std::string_view event = rest.substr(0, rest.find(','));
  if (event == "all") {
    triggers.kinds.insert(kPlainKinds.begin(), kPlainKinds.end());
    return event.size();
  }
  const std::string_view name = event.substr(0, event.find(':'));
  const auto* kind =
      std::ranges::find(kPlainKinds, name, [](TriggerKind each) { return model::ToString(each); });
  if (kind == kPlainKinds.end()) Refuse(event);
  triggers.kinds.insert(*kind);
  if (name == event) return event.size();
  const std::optional<Duration> limit = ParseLimit(event.substr(name.size() + 1));
  if (!limit || (*kind != TriggerKind::kSlowStep && *kind != TriggerKind::kHang)) Refuse(event);
  (*kind == TriggerKind::kHang ? triggers.hang_limit : triggers.step_limit) = limit;
  return event.size();
}

}  // namespace

Triggers Triggers::Parse(std::span<const std::string> words) {
  Triggers triggers;
  for (const std::string_view word : words) {
    for (size_t at = 0; at <= word.size(); ++at) at += TakeEvent(word.substr(at), triggers);
  }
  return triggers;
}

Incident Incident::At(TriggerKind kind, Time start, Time end, std::string_view text,
                      std::string_view like) {
  return {{.kind = kind, .start = start, .end = end, .text = Printable(text)},
          (std::hash<std::string_view>()(like) * kGoldenRatio) + static_cast<uint64_t>(kind),
          {start, end + Duration(1)}};
}

}  // namespace gpurec::analysis
