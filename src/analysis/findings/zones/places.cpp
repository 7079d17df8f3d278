#include "analysis/findings/zones/places.h"

#include <fmt/format.h>

#include "base/text.h"

namespace gpurec::analysis {

std::string DescribeZone(const model::Name* name, const model::Path* nest) {
  constexpr size_t kZoneWidth = 72;
  std::string text = name != nullptr ? Ellipsize(name->text, kZoneWidth) : model::kNoName;
  if (nest == nullptr || nest->site.file == nullptr) return text;
  const model::Site& site = nest->site;
  return fmt::format("{} ({}{})", text, site.file->text,
                     site.line != 0 ? fmt::format(":{}", site.line) : "");
}

std::string InStepAt(const Steps& steps, Time time) {
  const auto holds = [&](const Step& step) { return step.start <= time && time < step.end; };
  const auto listed = std::ranges::find_if(steps.list, holds);
  const Step& step = listed != steps.list.end() ? *listed : steps.slowest;
  return holds(step) ? fmt::format(" in step {}", step.number) : "";
}

void NameTheZone(const DeviceSummary& device, Finding& finding) {
  if (!finding.charge || !IsBetweenCalls(*finding.charge) || finding.id == "outlier_steps") return;
  const auto worst = std::ranges::find_if(device.steady.entries, [&](const Entry& entry) {
    return entry.bucket->charge == finding.charge && entry.bucket->during != nullptr &&
           entry.longest_start == finding.start;
  });
  if (worst == device.steady.entries.end()) return;
  const model::Path* zone = worst->bucket->during;
  const std::string step = InStepAt(device.steps, finding.start + (worst->longest / 2));
  finding.text +=
      fmt::format("; the longest wait{} was in the zone {}", step.empty() ? "" : "," + step + ",",
                  DescribeZone(zone->site.name, zone));
  if (device.of_zones && !HasAKnownCause(*finding.charge)) {
    finding.remedy =
        "shorten what the host does in that zone, move it to another thread or out of the loop, or "
        "submit the GPU's next work before it. gpurec summary --idle --by zone lists the others";
  }
}

}  // namespace gpurec::analysis
