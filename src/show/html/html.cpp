#include "show/html/html.h"

#include <algorithm>
#include <array>

#include "base/json_writer.h"
#include "base/quantity.h"
#include "base/text.h"
#include "show/export/folded/stacks.h"
#include "show/json/diff.h"
#include "show/json/hardware.h"
#include "show/json/memory.h"
#include "show/json/summary.h"
#include "show/text/diff.h"
#include "show/text/hardware/section.h"
#include "show/text/postmortem.h"
#include "show/text/summary.h"
#include "show/view/excerpt.h"
#include "show/view/page.h"

namespace gpurec::report {
namespace {

// With the page's own code, these come to less than 5 MB.
constexpr size_t kTablesBytes = 1'100'000;
constexpr size_t kMemoryBytes = 300'000;
constexpr size_t kHardwareBytes = 80'000;
constexpr size_t kPostmortemBytes = 200'000;
constexpr size_t kFlameBytes = 500'000;
constexpr size_t kIdleFlameBytes = 200'000;
constexpr size_t kExcerptBytes = 1'200'000;  // Each of two.

using view::kNameWidth;

constexpr size_t kMaxStepBars = 240;

class Tee final : public model::Consumer {
 public:
  explicit Tee(std::vector<model::Consumer*> consumers) : consumers_(std::move(consumers)) {}

  void OnRows(model::Batch batch) override {
    for (model::Consumer* consumer : consumers_) consumer->OnRows(batch);
  }
  void OnSettled(Time time) override {
    for (model::Consumer* consumer : consumers_) consumer->OnSettled(time);
  }

 private:
  std::vector<model::Consumer*> consumers_;
};

// Writes `value` with at most `limit` items in an array and characters in a text. Beside a list
// that is cut, "<key>_cut" says by how many.
void WriteCut(JsonWriter& json, const Json& value, size_t limit) {  // NOLINT(misc-no-recursion)
  if (value.is_string()) {
    json.Value(Ellipsize(ValidUtf8(value.get_ref<const std::string&>()), limit));
  } else if (value.is_array()) {
    json.BeginArray();
    for (size_t at = 0; at < std::min(value.size(), limit); ++at) WriteCut(json, value[at], limit);
    json.EndArray();
  } else if (value.is_object()) {
    json.BeginObject();
    for (const auto& [key, member] : value.items()) {
      WriteCut(json.Key(key), member, limit);
      if (member.is_array() && member.size() > limit)
        json.Field(key + "_cut", member.size() - limit);
    }
    json.EndObject();
  } else {
    json.Raw(value.dump());
  }
}

std::string CutToFit(const Json& value, size_t max_bytes) {
  for (size_t limit = 2048;; limit = limit * 3 / 4) {
    JsonWriter json;
    WriteCut(json, value, limit);
    if (json.size() <= max_bytes || limit == 1) return json.Take();
  }
}

// Gives a kernel with a long name the key "short".
Json WithShortNames(Json json) {
  Json& kernels = json["kernels"];
  std::vector<std::string_view> names;
  for (const Json& kernel : kernels) {
    const Json& name = kernel["name"];
    names.push_back(name.is_string() ? name.get_ref<const std::string&>() : std::string_view());
  }
  for (size_t at = 0; const std::string& gist : model::ShortNames(names, kNameWidth)) {
    if (gist != names[at] && !names[at].empty()) kernels[at]["short"] = gist;
    ++at;
  }
  return json;
}

// With many steps, a bar is the slowest of several.
Json StepBars(const analysis::Steps& steps) {
  const std::span list(steps.list);
  const size_t each = (list.size() + kMaxStepBars - 1) / kMaxStepBars;
  Json bars = Json::array();
  for (size_t first = 0; first < list.size(); first += each) {
    const auto group = list.subspan(first, std::min(each, list.size() - first));
    const analysis::Step& step = *std::ranges::max_element(group, {}, &analysis::Step::length);
    bars.push_back({step.number, step.length().count(), step.busy.count(), step.steady});
  }
  return bars;
}

Json RunJson(const std::string& title, const analysis::Summary& summary,
             const model::Catalog& catalog) {
  Json json = WithShortNames(SummaryJson(summary, catalog));
  for (const char* unused : {"calls", "host_zones", "untraced_processes"}) json.erase(unused);
  if (std::ranges::none_of(summary.devices, &analysis::DeviceSummary::of_zones))
    json["gpu_zones"] = Json::array();
  json["title"] = title;
  json["headline"] = Headline(summary);
  json["step_bars"] = StepBars(summary.steps);
  json["version"] = GPUREC_VERSION;
  return json;
}

// GPUs of different kinds have no one roof.
Json HardwareIfKnown(const analysis::Summary& summary) {
  constexpr size_t kMostKernels = 60;
  std::vector<analysis::Share> rows = BreakDown(summary, {.by = analysis::Grouping::kKernel});
  rows.resize(std::min(rows.size(), kMostKernels));
  bool is_known = summary.hardware->has_rates();
  Json kernels = ArrayOf(rows, [&](const analysis::Share& row) {
    const analysis::Reach reach = summary.hardware->ReachOf(row.work);
    is_known |= reach.occupancy.has_value();
    Json json = ReachJson(reach);
    json.update({{"name", OrNull(row.name)}, {"total_ns", row.total.count()}});
    return json;
  });
  const analysis::DeviceSummary* leader = LeadingDevice(summary);
  if (!is_known || leader == nullptr || leader->device == nullptr) return {};
  const bool are_alike = std::ranges::all_of(summary.devices, [&](const auto& row) {
    return row.device != nullptr && row.device->name == leader->device->name;
  });
  return WithShortNames({{"lines", UtilizationLines(*leader)},
                         {"total_ns", summary.all_work.total.count()},
                         {"memory_bytes_per_s", are_alike ? leader->device->memory_bytes_per_s : 0},
                         {"peaks", summary.hardware->peaks()},
                         {"kernels", std::move(kernels)}});
}

Json PostmortemLines(const analysis::Postmortem& postmortem, const model::Catalog& catalog) {
  return {{"verdict", Verdict(postmortem)},
          {"whole", Split(PostmortemText(postmortem, catalog), '\n')}};
}

Json MemoryIfAny(const Input& input, const model::Catalog& catalog) {
  if (catalog.pools.empty()) return {};
  const auto read = [&](model::Consumer& consumer) { return input.Read(consumer); };
  const analysis::MemoryReport report = analysis::AnalyseMemory(read, {}, input.SummaryOptions());
  return report.pools.empty() && report.scratch.empty() ? Json() : MemoryJson(report);
}

Duration TimeOf(std::span<const folded::Stack> stacks) {
  Duration time{};
  for (const folded::Stack& stack : stacks) Accumulate(time, stack.gpu_time);
  return time;
}

std::string_view KindOf(const folded::Stack& stack, size_t depth) {
  constexpr auto kRoles =
      std::to_array<std::string_view>({"zone", "frame", "library", "module", "operator"});
  if (depth < stack.roles.size()) return kRoles.at(static_cast<size_t>(stack.roles[depth]));
  const bool is_comm = analysis::ClassOfKernel(stack.frames.back()) == analysis::WorkClass::kComm;
  return is_comm ? "comm" : "kernel";
}

// Each box is [depth, start, time, name, kind], the outer ones first.
void WriteBoxes(JsonWriter& json, std::span<const folded::Stack> stacks, Duration least) {
  struct Group {
    std::span<const folded::Stack> stacks;
    size_t depth = 0;
    Duration start{};
  };
  std::vector<Group> open{{stacks}};
  while (!open.empty()) {
    auto [rest, depth, start] = open.back();
    open.pop_back();
    while (!rest.empty()) {
      const std::vector<std::string_view>& frames = rest.front().frames;
      const std::string_view frame = frames[depth];
      const auto differs = [&, at = depth](const folded::Stack& other) {
        return other.frames[at] != frame;
      };
      const std::span group(rest.begin(), std::ranges::find_if(rest, differs));
      // A zone on a stream has time of its own, and inner zones too.
      const auto inner = group.subspan(frames.size() == depth + 1 ? 1 : 0);
      const bool is_work = inner.empty();
      const Duration time = TimeOf(group);
      if (time >= least) {
        json.BeginArray().Values(depth, start.count(), time.count());
        json.Values(
            is_work ? model::ShortName(frame, kNameWidth) : Ellipsize(frame, 2 * kNameWidth),
            KindOf(group.back(), depth));
        json.EndArray();
        if (!is_work) open.push_back({inner, depth + 1, start});
      }
      Accumulate(start, time);
      rest = rest.subspan(group.size());
    }
  }
}

std::string Flame(std::span<const folded::Stack> stacks, size_t max_bytes) {
  const Duration total = TimeOf(stacks);
  for (int64_t parts = int64_t{1} << 15;; parts /= 2) {
    const Duration least = std::max(total / parts, Duration(1));
    JsonWriter json;
    json.BeginObject().Field("total_ns", total.count()).Field("least_ns", least.count());
    WriteBoxes(json.Key("boxes").BeginArray(), parts > 1 ? stacks : stacks.first(0), least);
    if (json.EndArray().EndObject().size() <= max_bytes) return json.Take();
  }
}

struct Passage {
  std::string title;
  view::Window window;
};

// A typical step and the slowest. None if there are no steps.
std::vector<Passage> ChoosePassages(const analysis::Steps& steps) {
  if (steps.list.empty()) return {};
  const auto passage = [](const std::string& title, const analysis::Step& step) {
    return Passage{
        title + ": step " + FormatCount(step.number) + ", " + FormatDuration(step.length()),
        {step.start, step.end}};
  };
  const analysis::Step& typical = *std::ranges::min_element(steps.list, {}, [&](const auto& step) {
    return std::tuple(!step.steady, step.ops == 0, std::chrono::abs(step.length() - steps.median),
                      step.length());
  });
  if (steps.slowest.number == 0 || steps.slowest.number == typical.number) {
    return {passage("Timeline", typical)};
  }
  return {passage("Typical", typical), passage("Slowest", steps.slowest)};
}

void WriteTimelines(JsonWriter& json, const Input& input, const analysis::Summary& summary) {
  std::vector<Passage> passages = ChoosePassages(summary.steps);
  std::vector<view::Window> windows(passages.size());
  std::ranges::transform(passages, windows.begin(), &Passage::window);
  view::Index index(input.SummaryOptions(), windows);
  const model::Catalog catalog = input.Read(index);
  index.Finish(catalog);
  if (const auto& extent = index.extent(); extent && passages.empty()) {
    passages.push_back({"Timeline of the whole run", *extent});
  }
  json.BeginArray();
  for (const auto& [title, window] : passages) {
    json.BeginObject().Field("title", title).Key("excerpt");
    json.Raw(view::Excerpt(index, catalog, summary.start, window, kExcerptBytes)).EndObject();
  }
  json.EndArray();
}

}  // namespace

std::string ReportPage(const Input& input) {
  folded::Stacks idle;
  analysis::SummaryOptions options = input.SummaryOptions();
  options.on_idle = [&](const model::IdlePart& part) { idle.Add(part); };
  analysis::Summarizer summarizer(options);
  folded::Stacks stacks;
  analysis::Examiner examiner(input.SummaryOptions().comm_patterns);
  Tee tee({&summarizer, &stacks, &examiner});
  const model::Catalog catalog = input.Read(tee);
  const analysis::Summary summary = summarizer.Finish(catalog);

  JsonWriter json;
  json.BeginObject().Key("run");
  json.Raw(CutToFit(RunJson(view::TitleOf(input.paths()), summary, catalog), kTablesBytes));
  json.Key("postmortem")
      .Raw(CutToFit(PostmortemLines(examiner.Finish(catalog), catalog), kPostmortemBytes));
  json.Key("hardware").Raw(CutToFit(HardwareIfKnown(summary), kHardwareBytes));
  json.Key("memory").Raw(CutToFit(MemoryIfAny(input, catalog), kMemoryBytes));
  json.Key("flame").Raw(Flame(stacks.Finish(), kFlameBytes));
  json.Key("idle_flame")
      .Raw(Flame(summary.knows_idle ? idle.Finish() : std::vector<folded::Stack>(),
                 kIdleFlameBytes));
  WriteTimelines(json.Key("timelines"), input, summary);
  return view::Html(view::Page::kReport, json.EndObject().Take());
}

std::string DiffPage(std::span<const std::string> inputs, const analysis::Diff& diff,
                     const analysis::Compared& before, const analysis::Compared& after) {
  const auto side = [&](size_t index, const analysis::Compared& run) {
    Json json = RunJson(ValidUtf8(inputs[index]), run.summary, run.catalog);
    json["kernels"] = Json::array();  // The diff has them.
    return CutToFit(json, kTablesBytes);
  };
  JsonWriter json;
  json.BeginObject().Key("diff").Raw(CutToFit(WithShortNames(DiffJson(diff)), kTablesBytes));
  json.Key("before").Raw(side(0, before)).Key("after").Raw(side(1, after)).EndObject();
  return view::Html(view::Page::kReport, json.Take());
}

}  // namespace gpurec::report
