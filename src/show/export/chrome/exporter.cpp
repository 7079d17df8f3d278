#include "show/export/chrome/exporter.h"

#include <fmt/format.h>

#include "trace/event/communication.h"

namespace gpurec::chrome {
namespace {

using model::SliceKind;
using model::TrackKind;

constexpr int64_t kAboveRealPids = int64_t{1} << 22;

// What waits to be written, in all the files together.
constexpr size_t kHeldBytes = 256 * kKiB;
constexpr size_t kSmallestWrite = 8 * kKiB;

// Exact, which a double would not be.
std::string Microseconds(Duration duration) {
  const int64_t ns = std::abs(duration.count());
  return fmt::format("{}{}.{:03}", duration.count() < 0 ? "-" : "", ns / 1000, ns % 1000);
}

// For what Kineto has no word for.
constexpr std::string_view kOwnCategory = "gpurec";

// The model has these as a zone with this name, and a mark with the number.
constexpr std::string_view kStepName = "ProfilerStep";

std::string_view CategoryOf(SliceKind kind, TrackKind track) {
  if (track == TrackKind::kGpuZones) return "gpu_user_annotation";
  switch (kind) {
    case SliceKind::kKernel: return "kernel";
    case SliceKind::kCopy: return "gpu_memcpy";
    case SliceKind::kFill: return "gpu_memset";
    case SliceKind::kGraph: return "gpu_graph";
    case SliceKind::kCall: return "cuda_runtime";
    case SliceKind::kZone: return "user_annotation";
    case SliceKind::kOperator: return "cpu_op";
    case SliceKind::kMark:
    case SliceKind::kStep: return ToString(kind);
    default: return kOwnCategory;
  }
}

std::string_view KinetoKey(std::string_view key, SliceKind kind) {
  if (key == "registers") return "registers per thread";
  if (key == "shared_bytes") return "shared memory";
  if (key == "graph") return "graph id";
  return key == "detail" && kind == SliceKind::kOperator ? "Input Dims" : key;
}

void AddInputs(JsonWriter& json, std::string_view arguments) {
  std::vector<std::string_view> types;
  std::vector<std::string_view> values;
  for (size_t end = 0; (end = arguments.find(';')) != std::string_view::npos;
       arguments.remove_prefix(end + 1)) {
    const std::string_view word = arguments.substr(0, end);
    const std::string_view type =
        FactsOf(event::FindDataType(&event::DataTypeFacts::name, word)).in_cpp;
    const std::string_view scalars = word.starts_with('[') ? "ScalarList" : "Scalar";
    types.push_back(type.empty() && !word.empty() ? scalars : type);
    values.push_back(type.empty() ? word : "");
  }
  json.Array("Input type", types).Array("Concrete Inputs", values);
}

void AddArguments(JsonWriter& json, const model::Slice& slice, const model::Track& track) {
  const model::Subject& subject = slice.subject;
  if (CategoryOf(subject.kind, track.kind) == kOwnCategory)
    json.Field("kind", ToString(subject.kind));
  if (slice.op != 0) json.Field("stream", track.number);
  if (slice.call != 0) json.Field("correlation", slice.call);
  if (subject.grid[0] != 0) json.Array("grid", subject.grid);
  if (subject.block[0] != 0) json.Array("block", subject.block);
  if (track.kind == TrackKind::kWork && subject.amount > 0 && slice.end > slice.start) {
    json.Field("memory bandwidth (GB/s)",
               static_cast<double>(subject.amount) /
                   static_cast<double>((slice.end - slice.start).count()));
  }
  if (subject.arguments != nullptr) AddInputs(json, subject.arguments->text);
  if (subject.shared_bytes == event::ToMaybe(0)) json.Field("shared memory", 0);  // It is no fact.
  for (const model::Fact& fact : FactsOf(subject)) {
    if (fact.key == "grid" || fact.key == "block") continue;
    json.Key(KinetoKey(fact.key, subject.kind));
    std::visit([&](const auto& value) { json.Value(value); }, fact.value);
  }
}

}  // namespace

void Exporter::OnSlice(const model::Slice& slice) {
  const model::Track& track = tracks()[slice.track];
  const std::string_view name = slice.subject.name;
  if (track.kind == TrackKind::kZones && name == kStepName) {
    step_zones_.push_back(slice);
  } else if (slice.subject.kind == SliceKind::kStep && name.starts_with(kStepName)) {
    step_marks_[{track.process->id, slice.start}] = slice;
  } else if (slice.has_collectives && slice.subject.kind == SliceKind::kKernel) {
    held_kernels_.emplace(slice.op, slice);
  } else {
    AddSlice(slice);
  }
}

void Exporter::OnCollective(const model::Collective& row) {
  if (comm_ && comm_->first == row.op) {
    comm_->second.Add(row.call);
  } else if (held_kernels_.contains(row.op)) {
    ReleaseKernel();
    comm_.emplace(row.op, row);
  }
}

void Exporter::ReleaseKernel() {
  if (comm_) AddSlice(held_kernels_.extract(comm_->first).mapped(), &comm_->second);
  comm_.reset();
}

void Exporter::AddSlice(const model::Slice& slice, const CommArguments* comm) {
  const Place place = PlaceOf(slice.track);
  const model::Track& track = tracks()[slice.track];
  if (slice.subject.kind == SliceKind::kCall) AddFrames(place, slice);
  // With no duration, work that has no times cannot be taken for work that took none.
  const bool is_instant = track.kind == TrackKind::kUntimed || track.kind == TrackKind::kMarks;
  JsonWriter& json = BeginEvent(place, is_instant ? "i" : "X", slice.subject.name);
  json.Field("cat", CategoryOf(slice.subject.kind, track.kind));
  json.Key("ts").Raw(Microseconds(slice.start.time_since_epoch()));
  if (!is_instant) {
    const bool has_end = slice.subject.state == model::OpState::kDone;
    json.Key("dur").Raw(has_end ? Microseconds(slice.end - slice.start) : "-1");
  }
  json.Key("args").BeginObject();
  AddArguments(json, slice, track);
  if (comm != nullptr) comm->Write(json);
  if (place.device) json.Field("device", place.device);
  if (slice.op != 0 || track.kind == TrackKind::kGpuZones) json.Field("process", place.host_pid);
  json.EndObject().EndObject();
  if (slice.call != 0 && !is_instant) AddFlow(place, slice);
}

// Kineto has an event for each frame of a stack. We give only the two that say the most: the
// user's own, and the innermost beneath it that has a line.
void Exporter::AddFrames(const Place& place, const model::Slice& call) {
  const model::Path* stack = call.subject.stack;
  if (stack == nullptr) return;
  const model::Path* own = stack->own != nullptr ? stack->own : stack;
  AddFrame(place, call, own->site);
  while (stack != own && (stack->site.file == nullptr || stack->site.line == 0))
    stack = stack->outer;
  if (stack != own) AddFrame(place, call, stack->site);
}

void Exporter::AddFrame(const Place& place, const model::Slice& call, const model::Site& site) {
  if (site.function == nullptr) return;
  const std::string place_in_code =
      site.file != nullptr ? fmt::format("{}({}): ", site.file->text, site.line) : "";
  JsonWriter& json = BeginEvent(place, "X", place_in_code + site.function->text);
  json.Field("cat", "python_function").Key("ts").Raw(Microseconds(call.start.time_since_epoch()));
  json.Key("dur").Raw(Microseconds(call.end - call.start)).EndObject();
}

void Exporter::AddSteps() {
  for (size_t number = 0; model::Slice zone : step_zones_) {
    const auto mark = step_marks_.extract({tracks()[zone.track].process->id, zone.start});
    const std::string numbered = fmt::format("{}#{}", kStepName, ++number);
    zone.subject.name = mark ? mark.mapped().subject.name : numbered;
    AddSlice(zone);
  }
  for (const auto& [key, mark] : step_marks_) AddSlice(mark);
}

void Exporter::OnPoint(uint32_t track, Time time, double value) {
  const model::Track& curve = tracks()[track];
  if (curve.process == nullptr && files_ == Files::kOneForEachRank) return;
  const std::string_view unit = UnitOf(curve);
  JsonWriter& json = BeginEvent(PlaceOf(track), "C", TitleOf(curve, model::Labels()));
  json.Key("ts").Raw(Microseconds(time.time_since_epoch()));
  json.Key("args").BeginObject().Field(unit.empty() ? "value" : unit, value).EndObject();
  json.EndObject();
}

JsonWriter& Exporter::BeginEvent(const Place& place, std::string_view phase,
                                 std::string_view name) {
  JsonWriter& json = place.document->json;
  if (json.size() >= std::max(kHeldBytes / documents_.size(), kSmallestWrite)) {
    write_(place.document->number, json.Take());
  }
  json.NewLine().BeginObject().Field("ph", phase).Field("name", name);
  return json.Field("pid", place.pid).Field("tid", place.tid);
}

void Exporter::AddFlow(const Place& place, const model::Slice& slice) {
  const bool is_call = slice.subject.kind == SliceKind::kCall;
  JsonWriter& json = BeginEvent(place, is_call ? "s" : "f", "ac2g");
  json.Field("cat", "ac2g").Field("id", slice.call);
  json.Key("ts").Raw(Microseconds(slice.start.time_since_epoch()));
  if (!is_call) json.Field("bp", "e");
  json.EndObject();
}

void Exporter::Finish(const model::Catalog& catalog) {
  ReleaseKernel();
  for (const auto& [op, kernel] : held_kernels_) AddSlice(kernel);
  AddLosses(catalog);
  AddSteps();
  if (documents_.empty()) Open(0);
  AddNames(model::Labels(catalog));
  for (auto& [number, document] : documents_) {
    AddProperties(document);
    write_(number, document.json.EndObject().Take() + '\n');
  }
}

void Exporter::AddNames(const model::Labels& labels) {
  const auto add = [&](const Place& place, std::string_view what, const std::string& name) {
    BeginEvent(place, "M", what).Key("args").BeginObject().Field("name", name).EndObject();
    place.document->json.EndObject();
  };
  std::set<std::pair<uint32_t, int64_t>> named_pids;  // These two in each document.
  std::set<std::tuple<uint32_t, int64_t, int64_t>> named_threads;
  places_.resize(tracks().size());
  for (const uint32_t number : OrderTracks()) {
    const model::Track& track = tracks()[number];
    const Place& place = places_[number];
    if (place.document == nullptr) continue;
    if (named_pids.emplace(place.document->number, place.pid).second) {
      const bool has_rank = track.process != nullptr && track.process->rank;
      const std::string rank = has_rank ? fmt::format("rank {} · ", *track.process->rank) : "";
      add(place, "process_name",
          track.device != nullptr ? rank + TitleOf(*track.device) : TitleOf(*track.process));
    }
    if (!track.is_curve() &&
        named_threads.emplace(place.document->number, place.pid, place.tid).second) {
      add(place, "thread_name", TitleOf(track, labels));
    }
  }
}

// Ends the events.
void Exporter::AddProperties(Document& document) {
  std::map<uint32_t, uint32_t> world_sizes;            // By rank.
  std::map<int64_t, const model::Process*> processes;  // By pid.
  for (const uint32_t number : document.tracks) {
    const model::Track& track = tracks()[number];
    if (track.process != nullptr) processes[places_[number].host_pid] = track.process;
  }
  JsonWriter& json = document.json;
  for (const auto& [pid, process] : processes) {
    if (!process->rank) continue;
    world_sizes[*process->rank] = process->world_size;
    BeginEvent({&document, pid}, "M", "process_rank").Key("args").BeginObject();
    json.Field("rank", process->rank).Field("world_size", process->world_size);
    json.EndObject().EndObject();
  }
  json.EndArray();
  if (!processes.empty()) json.NewLine().Field("host_name", processes.begin()->second->run->host);
  // So that an import still sets the recorder's own time apart.
  const auto is_ours = [](const auto& entry) {
    return entry.second->run->is_ours() && entry.second->run->budget_ppm == 0;
  };
  const auto is_cuda = [](const auto& entry) { return entry.second->api == event::Api::kCuda; };
  if (!processes.empty() && std::ranges::all_of(processes, is_ours) &&
      std::ranges::all_of(document.devices, is_cuda))
    json.NewLine().Field("recorded_by", "gpurec");
  json.NewLine().Key("deviceProperties").BeginArray();
  for (const auto& [id, device] : document.devices) {
    json.BeginObject().Field("id", id).Field("name", device->name);
    json.Field("ordinal", device->ordinal).Field("uuid", device->uuid);
    json.Field("totalGlobalMem", device->memory_bytes).Field("numSms", device->multiprocessors);
    if (device->capability != 0)
      json.Field("computeMajor", device->capability / 10)
          .Field("computeMinor", device->capability % 10);
    json.EndObject();
  }
  json.EndArray();
  mixes_ranks_ |= world_sizes.size() > 1;
  if (world_sizes.size() != 1) return;
  const auto [rank, world_size] = *world_sizes.begin();
  // Holistic Trace Analysis finds the rank with a pattern that needs the space.
  json.NewLine().Key("distributedInfo").BeginObject().Key("rank").Raw(fmt::format(" {}", rank));
  if (world_size != 0) json.Field("world_size", world_size);
  json.EndObject();
}

Exporter::Place Exporter::PlaceOf(uint32_t track) {
  places_.resize(tracks().size());
  Place& place = places_[track];
  if (place.document != nullptr) return place;

  const auto& [kind, process, device, number, name] = tracks()[track];
  const bool is_split = files_ == Files::kOneForEachRank;
  Document& document = Open(is_split ? process->rank.value_or(0) : 0);
  document.tracks.push_back(track);
  const bool has_own_lane = kind == TrackKind::kUntimed || kind == TrackKind::kScratch ||
                            kind == TrackKind::kMarks || kind == TrackKind::kMissing;
  const int64_t tid = has_own_lane ? kAboveRealPids + track : static_cast<int64_t>(number);
  const int64_t host_pid = process != nullptr ? PidOf(document, process, nullptr) : 0;
  place = {&document, PidOf(document, process, device), tid, host_pid};
  if (process != nullptr && device != nullptr) place.device = IdOf(document, *device);
  return place;
}

// Its ordinal, unless another has that: each rank may see its own GPU as the first.
int64_t Exporter::IdOf(Document& document, const model::Device& device) {
  const auto [entry, fresh] = document.device_ids.try_emplace(device.id);
  if (!fresh) return entry->second;
  int64_t& next = document.next_ids.try_emplace(device.ordinal, device.ordinal).first->second;
  while (!document.devices.try_emplace(next, &device).second) ++next;
  return entry->second = next;
}

// Kineto's pid for a GPU is its ordinal. A second claim to a number gets one of our own.
int64_t Exporter::PidOf(Document& document, const model::Process* process,
                        const model::Device* device) {
  const auto [entry, fresh] = document.pids.try_emplace(
      {process != nullptr ? process->id : 0, device != nullptr ? device->id : 0});
  int64_t& pid = entry->second;
  if (!fresh) return pid;
  pid = device != nullptr ? device->ordinal : process->pid.value_or(kAboveRealPids);
  if (process == nullptr || !document.taken_pids.insert(pid).second) {
    pid = kAboveRealPids + std::ssize(document.pids);
  }
  return pid;
}

Exporter::Document& Exporter::Open(uint32_t number) {
  const auto [entry, fresh] = documents_.try_emplace(number);
  Document& document = entry->second;
  if (fresh) {
    document.number = number;
    document.json.BeginObject().Field("schemaVersion", 1).Field("displayTimeUnit", "ms");
    document.json.Key("traceEvents").BeginArray();
  }
  return document;
}

}  // namespace gpurec::chrome
