#include "analysis/findings/wording.h"

#include <fmt/format.h>

#include "analysis/steps/steps.h"
#include "base/quantity.h"
#include "base/text.h"
#include "read/model/enum_names.h"
#include "read/model/names.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kNameWidth = 72;

}  // namespace

std::string Short(const model::Name* name) { return model::ShortName(name, kNameWidth); }

// The name of a zone is not C++.
std::string InZone(const model::Name* zone) {
  return zone != nullptr ? " in " + Ellipsize(zone->text, kNameWidth) : "";
}

std::string Mean(const Entry& sum) {
  return FormatDuration(sum.total / static_cast<int64_t>(sum.count));
}

Finding FindingFor(std::string_view id, const Entry& sum, std::string text,
                   std::string_view remedy) {
  return {.id = std::string(id),
          .cost = sum.total,
          .text = std::move(text),
          .origin = DescribeOrigin(*sum.bucket),
          .remedy = std::string(remedy),
          .start = sum.longest_start,
          .end = sum.longest_start + sum.longest};
}

std::string Describe(const Bucket& bucket) {
  switch (bucket.charge) {
    case Charge::kLaunching: return "idle between launches";
    case Charge::kStepGap:
    case Charge::kHostGap: return "idle for the host" + InZone(bucket.name);
    case Charge::kAllocating:
    case Charge::kInDriver:
    case Charge::kSync:
    case Charge::kCopyCall: return "idle in " + Short(bucket.name);
    case Charge::kScratch: return "idle for scratch memory";
    case Charge::kOtherStream: return "idle for another stream";
    case Charge::kQueued: return "idle between queued work";
    case Charge::kUnexplained: return "idle";
    default: return Short(bucket.name);
  }
}

std::string Describe(std::span<const Excess> excess) {
  std::string text;
  for (const Excess& each : excess) {
    text += fmt::format("{}{} +{}", text.empty() ? "" : ", ", Describe(*each.bucket),
                        FormatDuration(each.time));
  }
  return text;
}

std::string DescribeOrigin(const Bucket& bucket) {
  std::string text;
  if (const model::Path* stack = bucket.stack) {
    text = model::Describe((stack->own != nullptr ? stack->own : stack)->site);
  }
  if (const model::Path* zones = bucket.zones) {
    const model::Path* own = zones->own;
    if (own != nullptr && own != zones && !NamesAStep(model::Describe(own->site), "")) {
      text += (text.empty() ? "" : ", ") + model::Describe(own->site) + " > ";
    } else if (!text.empty()) {
      text += ", ";
    }
    text += model::Describe(zones->site);
  }
  if (text.empty()) return text;
  if (bucket.inherited) return text + " (inherited)";
  if (bucket.captured) return text + " (at the graph's capture)";
  return bucket.uncertain() ? text + " (at the graph's replay)" : text;
}

}  // namespace gpurec::analysis
