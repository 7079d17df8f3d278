#include "show/view/describer.h"

#include "base/text.h"
#include "read/model/enum_names.h"
#include "show/view/page.h"
#include "show/view/picture.h"

namespace gpurec::view {
namespace {

using model::TrackKind;

constexpr size_t kTitleWidth = 160;
constexpr size_t kMaxTotals = 500;

std::string_view ToString(const model::Track& track) {
  if (track.is_curve()) return "curve";
  if (track.kind == TrackKind::kMissing) return "missing";
  if (track.kind == TrackKind::kCalls) return "calls";
  return track.kind == TrackKind::kWork ? "work" : "other";
}

std::string HeadingOf(const model::Track& track) {
  if (track.device == nullptr) return TitleOf(*track.process);
  const std::string device = TitleOf(*track.device);
  if (track.process == nullptr) return device + " · all its users";
  if (track.process->rank) return "rank " + std::to_string(*track.process->rank) + " · " + device;
  return track.process->pid ? device + " · pid " + std::to_string(*track.process->pid) : device;
}

}  // namespace

void Describer::Sections(std::span<const uint32_t> tracks) {
  const model::Labels labels(catalog_);
  json_.BeginArray();
  for (size_t at = 0; at < tracks.size();) {
    const model::Track& first = index_.tracks()[tracks[at]];
    json_.BeginObject().Field("title", Ellipsize(HeadingOf(first), kTitleWidth));
    json_.Field("process", first.process != nullptr ? first.process->id : 0);
    json_.Key("lanes").BeginArray();
    for (; at < tracks.size(); ++at) {
      const model::Track& track = index_.tracks()[tracks[at]];
      if (track.process != first.process || track.device != first.device) break;
      json_.BeginObject().Field("id", tracks[at]);
      json_.Field("title", Ellipsize(TitleOf(track, labels), kTitleWidth));
      json_.Field("kind", ToString(track)).Field("unit", UnitOf(track)).EndObject();
    }
    json_.EndArray().EndObject();
  }
  json_.EndArray();
}

void Describer::Scene(std::span<const uint32_t> tracks, Window window, size_t columns) {
  json_.BeginObject().Field("from", Since(window.from)).Field("to", Since(window.to));
  json_.Field("columns", columns).Key("lanes").BeginObject();
  std::vector<bool> looks(index_.looks().size());
  for (const uint32_t track : tracks) {
    json_.Key(std::to_string(track)).BeginObject();
    if (const PointList* points = index_.PointsOf(track)) {
      if (index_.tracks()[track].is_sampled()) json_.Field("samples", points->size());
      AddCurve(*points, window, columns);
    }
    if (const SliceList* slices = index_.SlicesOf(track)) {
      AddPicture(*slices, window, columns, looks);
    }
    json_.EndObject();
  }
  json_.EndObject().Key("looks").BeginObject();
  for (uint32_t look = 0; look < looks.size(); ++look) {
    if (!looks[look]) continue;
    json_.Key(std::to_string(look));
    AddLook(look);
  }
  json_.EndObject().EndObject();
}

void Describer::Slice(const std::optional<Found>& found) {
  if (!found) {
    json_.Raw("null");
    return;
  }
  const StoredSlice& slice = found->slice;
  json_.BeginObject().Field("lane", found->track);
  json_.Field("start", Since(slice.start)).Field("end", Since(slice.end));
  json_.Field("launched", Since(slice.launched)).Key("look");
  AddLook(index_.LookOf(slice.subject));
  json_.EndObject();
}

void Describer::Details(const std::optional<Found>& slice) {
  if (!slice) {
    json_.Raw("null");
    return;
  }
  const Found& found = *slice;
  const model::Subject& subject = index_.subjects()[found.slice.subject];
  const Look& look = index_.looks()[index_.LookOf(found.slice.subject)];
  json_.BeginObject().Key("slice");
  Slice(found);
  json_.Field("name", subject.name).Field("count", look.count).Field("total", look.total.count());
  json_.Key("facts").BeginArray();
  for (const auto& [key, value] : FactsOf(subject)) {
    json_.BeginArray().Value(key);
    std::visit([this](const auto& known) { json_.Value(known); }, value);
    json_.EndArray();
  }
  json_.EndArray();
  AddPath("zones", subject.zones);
  AddPath("stack", subject.stack);
  const Linked linked = FindLinked(index_, found);
  json_.Field("linked_count", linked.count).Key("linked").BeginArray();
  for (const Found& other : linked.first) Slice(other);
  json_.EndArray().EndObject();
}

void Describer::Totals(std::span<const LookTotal> totals) {
  json_.BeginObject().Field("names", totals.size()).Key("rows").BeginArray();
  for (const LookTotal& total : totals.first(std::min(totals.size(), kMaxTotals))) {
    json_.BeginObject().Field("count", total.count).Field("total", total.total.count());
    json_.Field("longest", total.longest.count()).Key("look");
    AddLook(total.look);
    json_.EndObject();
  }
  json_.EndArray().EndObject();
}

void Describer::AddCurve(const PointList& points, Window window, size_t columns) {
  json_.Field("lowest", points.lowest()).Field("highest", points.highest());
  json_.Key("steps").BeginArray();
  for (const CurveStep& step : points.Sample(window, columns)) {
    json_.BeginArray().Values(step.column, step.low, step.high, step.last).EndArray();
  }
  json_.EndArray();
}

void Describer::AddPicture(const SliceList& slices, Window window, size_t columns,
                           std::vector<bool>& looks) {
  const Picture picture = Draw(slices, window, columns);
  const auto use = [&](uint32_t subject) {
    const uint32_t look = index_.LookOf(subject);
    looks[look] = true;
    return look;
  };
  json_.Field("rows", picture.rows).Key("bars").BeginArray();
  for (const auto& [slice, row] : picture.bars) {
    json_.BeginArray().Values(Since(slice.start), slice.length().count(), row, use(slice.subject));
    if (slice.launched) json_.Value(Since(slice.launched));
    json_.EndArray();
  }
  json_.EndArray().Key("blurs").BeginArray();
  for (const Picture::Blur& blur : picture.blurs) {
    json_.BeginArray().Values(blur.column, blur.columns, blur.row, use(blur.subject), blur.shade);
    json_.EndArray();
  }
  json_.EndArray();
}

void Describer::AddLook(uint32_t number) {
  const Look& look = index_.looks()[number];
  // An operator such as aten::mm would lose half its name.
  const bool is_kernel = look.kind == "kernel" || look.kind == "comm";
  json_.BeginObject().Field("id", number);
  json_.Field("name", is_kernel ? model::ShortName(look.name, kNameWidth)
                                : Ellipsize(look.name, kNameWidth));
  json_.Field("kind", look.kind);
  const std::string_view state = model::ToString(look.state);
  json_.Field("state", state.empty() ? "cut off" : state).EndObject();
}

void Describer::AddPath(std::string_view key, const model::Path* path) {
  json_.Key(key).BeginArray();
  for (; path != nullptr; path = path->outer) {
    json_.BeginObject().Field("text", model::Describe(path->site));
    json_.Field("own", path->own == path).EndObject();
  }
  json_.EndArray();
}

}  // namespace gpurec::view
