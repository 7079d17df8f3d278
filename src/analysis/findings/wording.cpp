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

// What completes "the GPU waited for".
std::string Awaited(const Bucket& bucket) {
  switch (bucket.charge) {
    case Charge::kLaunching: return "the next launch";
    case Charge::kStepGap: return "the host between steps" + InZone(bucket.name);
    case Charge::kHostGap: return "work on the host" + InZone(bucket.name);
    case Charge::kLoading: return "the data loader" + InZone(bucket.name);
    case Charge::kCollecting: return "garbage collection";
    case Charge::kGil: return "the GIL";
    case Charge::kFile: return "file I/O";
    case Charge::kNetwork: return "network I/O";
    case Charge::kWaiting: return "a thread that slept or was blocked";
    case Charge::kCompiling: return "compilation";
    case Charge::kStarved: return "a thread that had no CPU core";
    case Charge::kAllocating:
    case Charge::kInDriver:
    case Charge::kInLaunch:
    case Charge::kSync:
    case Charge::kCopyCall: return NameOfCall(bucket);
    case Charge::kScratch: return "scratch memory";
    case Charge::kOtherStream: return "another stream";
    case Charge::kQueued: return "queued work to start";
    case Charge::kRecorder: return "gpurec itself";
    default: return "an unknown reason";
  }
}

}  // namespace

std::string Short(const model::Name* name) { return model::ShortName(name, kNameWidth); }

std::string NameOfCall(const Bucket& bucket) {
  const std::string name = Short(bucket.name);
  return bucket.name != nullptr && name.find(' ') != std::string::npos
             ? "the " + name + " allocator"
             : name;
}

// The name of a zone is not C++.
std::string InZone(const model::Name* zone) {
  return zone != nullptr ? " in " + Ellipsize(zone->text, kNameWidth) : "";
}

std::string Times(uint64_t count) { return count == 1 ? "once" : FormatCount(count) + " times"; }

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
  if (IsIdle(bucket.charge)) return "waiting for " + Awaited(bucket);
  if (bucket.charge == Charge::kZone && bucket.name != nullptr)
    return "the zone " + Ellipsize(bucket.name->text, kNameWidth);
  return bucket.charge == Charge::kUntimed ? "work that was not timed" : Short(bucket.name);
}

std::string Describe(std::span<const Excess> excess) {
  std::string text;
  bool after_wait = false;
  for (const Excess& each : excess) {
    const bool is_wait = IsIdle(each.bucket->charge);
    if (!text.empty()) text += &each == &excess.back() ? ", and " : ", ";
    const std::string time = FormatDuration(each.time);
    text += is_wait ? fmt::format("{}{} longer for {}", after_wait ? "" : "the GPU waited ", time,
                                  Awaited(*each.bucket))
                    : fmt::format("{} ran {} longer", Describe(*each.bucket), time);
    after_wait = is_wait;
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
  if (bucket.inherited) return text + " (on a thread that this line waited for)";
  if (bucket.captured) return text + " (where the graph was captured)";
  return bucket.uncertain() ? text + " (where the graph was replayed)" : text;
}

}  // namespace gpurec::analysis
