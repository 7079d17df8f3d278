#include "analysis/findings/wording.h"

#include <fmt/format.h>

#include <map>

#include "analysis/timeline/device_timeline.h"
#include "base/quantity.h"
#include "base/text.h"
#include "read/model/enum_names.h"
#include "read/model/names.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kNameWidth = 72;

// The innermost frame with a line beneath the user's own, with its file as its package names it.
std::string LibraryFrameOf(const model::Path* stack) {
  constexpr std::string_view kPackages = "-packages/";
  for (const model::Path* at = stack; at != stack->own; at = at->outer) {
    if (at->site.file == nullptr || at->site.line == 0) continue;
    const std::string frame = model::Describe(at->site);
    const size_t folder = at->site.file->text.rfind(kPackages);
    return " > " + (folder != std::string::npos ? frame.substr(folder + kPackages.size()) : frame);
  }
  return "";
}

}  // namespace

std::string_view Advice::For(const DeviceSummary& device) const {
  const std::string_view own =
      std::array{general, pytorch, jax, opencl}.at(static_cast<size_t>(device.framework));
  return own.empty() ? general : own;
}

Framework FrameworkOf(const DeviceSummary& device) {
  constexpr size_t kMostSearched = 4096;
  const std::span entries(device.whole.entries);
  for (const Entry& entry : entries.first(std::min(entries.size(), kMostSearched))) {
    const Bucket& bucket = *entry.bucket;
    if (!IsWork(bucket.charge)) continue;
    if (Mentions(bucket.stack, {"/torch/"}) || Mentions(bucket.zones, {"aten::", "profilerstep"}) ||
        (bucket.name != nullptr && HasAny(bucket.name->text, {"at::native"}))) {
      return Framework::kPyTorch;
    }
    if (Mentions(bucket.stack, {"/jax/"}) || Mentions(bucket.zones, {"xlamodule", "thunk:"})) {
      return Framework::kJax;
    }
  }
  const bool is_opencl = device.device != nullptr && device.device->api == event::Api::kOpenCl;
  return is_opencl ? Framework::kOpenCl : Framework::kOther;
}

std::string Short(const model::Name* name) { return model::ShortName(name, kNameWidth); }

std::string NameOfCall(const Bucket& bucket) {
  const std::string name = Short(bucket.name);
  return bucket.name != nullptr && name.find(' ') != std::string::npos ? "the allocator of " + name
                                                                       : name;
}

// The name of a zone is not C++.
std::string InZone(const model::Name* zone) {
  return zone != nullptr ? " in " + Ellipsize(zone->text, kNameWidth) : "";
}

std::string Mean(const Entry& sum) {
  return FormatDuration(sum.total / std::max<int64_t>(static_cast<int64_t>(sum.count), 1));
}

Entry SumByOrigin(const TimeSpent& spent, Charge charge) {
  Entry sum;
  std::map<std::pair<std::string, std::string_view>, Entry> places;
  for (const Entry& entry : spent.entries) {
    const Bucket& bucket = *entry.bucket;
    if (bucket.charge != charge) continue;
    sum.Add(entry);
    places.try_emplace({DescribeOrigin(bucket), bucket.name->text}, &bucket)
        .first->second.Add(entry);
  }
  const auto worst = std::ranges::max_element(places, {}, [](const auto& place) {
    return std::pair(!place.first.first.empty(), place.second.total);
  });
  if (worst != places.end()) sum.bucket = worst->second.bucket;
  return sum;
}

Finding FindingFor(std::string_view id, const Entry& sum, std::string text,
                   std::string_view remedy) {
  return {.id = std::string(id),
          .cost = sum.total,
          .text = std::move(text),
          .origin = DescribeOrigin(*sum.bucket),
          .module = sum.bucket->module,
          .remedy = std::string(remedy),
          .start = sum.longest_start,
          .end = sum.longest_start + sum.longest,
          .charge = sum.bucket->charge};
}

std::string Describe(const Bucket& bucket) {
  switch (bucket.charge) {
    case Charge::kLaunching: return "idle between launches";
    case Charge::kStepGap: return "idle between steps" + InZone(bucket.name);
    case Charge::kHostGap: return "idle for the host" + InZone(bucket.name);
    case Charge::kLoading: return "idle for the data loader" + InZone(bucket.name);
    case Charge::kCollecting: return "idle for garbage collection";
    case Charge::kGil: return "idle for the GIL";
    case Charge::kFile: return "idle for a file";
    case Charge::kNetwork: return "idle for a socket";
    case Charge::kWaiting: return "idle while the host waited";
    case Charge::kCompiling: return "idle for compilation";
    case Charge::kStarved: return "idle while the host had no core";
    case Charge::kAllocating:
    case Charge::kInDriver:
    case Charge::kInLaunch:
    case Charge::kSync:
    case Charge::kCopyCall: return "idle in " + NameOfCall(bucket);
    case Charge::kScratch: return "idle for scratch memory";
    case Charge::kOtherStream: return "idle for another stream";
    case Charge::kQueued: return "idle between queued work";
    case Charge::kUnexplained: return "idle";
    case Charge::kRecorder: return "idle for the recorder";
    case Charge::kUntimed: return "not timed";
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

std::string DescribeOrigin(const BucketKey& bucket) {
  std::string text;
  if (const model::Path* stack = bucket.stack) {
    text = model::Describe((stack->own != nullptr ? stack->own : stack)->site);
    if (stack->own != nullptr) text += LibraryFrameOf(stack);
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
  if (bucket.pass == Phase::kBackward) return text + " (its backward pass)";
  if (bucket.inherited) return text + " (inherited)";
  if (bucket.captured) return text + " (at the graph's capture)";
  return bucket.uncertain() ? text + " (at the graph's replay)" : text;
}

}  // namespace gpurec::analysis
