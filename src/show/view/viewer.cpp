#include "show/view/viewer.h"

#include <algorithm>

#include "analysis/summary/health.h"
#include "base/number.h"
#include "base/quantity.h"
#include "base/text.h"

namespace gpurec::view {
namespace {

constexpr int kBadRequest = 400;
constexpr int kNotFound = 404;
constexpr int64_t kMaxColumns = 8192;
constexpr int64_t kMaxTime = int64_t{1} << 61;

// The parameters of a request, checked.
class Parameters {
 public:
  Parameters(const Request& request, const Index& index, Time origin)
      : request_(request), index_(index), origin_(origin) {}

  const std::string& Text(std::string_view key) const {
    const auto found = request_.parameters.find(key);
    if (found == request_.parameters.end()) Refuse(key, "given");
    return found->second;
  }

  int64_t Integer(std::string_view key, int64_t least, int64_t most) const {
    return Checked(key, Text(key), least, most);
  }

  Time Instant(std::string_view key) const {
    return origin_ + Duration(Integer(key, -kMaxTime, kMaxTime));
  }

  Window Span(Duration shortest = {}) const {
    const Window window{Instant("from"), Instant("to")};
    if (window.length() < shortest) Refuse("to", "later than from");
    return window;
  }

  uint32_t Track() const { return TrackOf("lane", Text("lane")); }

  std::vector<uint32_t> Tracks() const {
    std::vector<uint32_t> tracks;
    for (const std::string& item : Split(Text("lanes"), ','))
      tracks.push_back(TrackOf("lanes", item));
    std::ranges::sort(tracks);
    tracks.erase(std::ranges::unique(tracks).begin(), tracks.end());
    return tracks;
  }

  Direction Heading() const {
    const std::string& word = Text("direction");
    if (word != "forward" && word != "back") Refuse("direction", "forward or back");
    return word == "back" ? Direction::kBack : Direction::kForward;
  }

 private:
  [[noreturn]] static void Refuse(std::string_view key, const std::string& demand) {
    throw Refusal(kBadRequest, std::string(key) + " must be " + demand);
  }

  static int64_t Checked(std::string_view key, std::string_view text, int64_t least, int64_t most) {
    const std::optional<int64_t> number = ParseNumber<int64_t>(text);
    if (!number || *number < least || *number > most) {
      Refuse(key, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    return *number;
  }

  uint32_t TrackOf(std::string_view key, std::string_view text) const {
    return static_cast<uint32_t>(Checked(key, text, 0, std::ssize(index_.tracks()) - 1));
  }

  const Request& request_;
  const Index& index_;
  Time origin_;
};

void WriteMatches(JsonWriter& json, const Index& index, std::string_view text) {
  const std::vector<bool> matches = MatchLooks(index, text);
  uint64_t count = 0;
  json.BeginObject().Key("looks").BeginArray();
  for (size_t look = 0; look < matches.size(); ++look) {
    if (!matches[look]) continue;
    json.Value(look);
    count += index.looks()[look].count;
  }
  json.EndArray().Field("count", count).EndObject();
}

std::string_view ToString(Viewer::State state) {
  if (state == Viewer::State::kDone) return "done";
  return state == Viewer::State::kWaiting ? "following" : "reading";
}

}  // namespace

Viewer::Viewer(std::span<const std::string> paths,
               std::function<std::string(const analysis::Summary&)> headline)
    : title_(TitleOf(paths)),
      headline_(std::move(headline)),
      reader_(paths, *this,
              {.progress =
                   [this](uint64_t done, uint64_t all) {
                     progress_ =
                         static_cast<double>(done) / static_cast<double>(std::max(done, all) + 1);
                   },
               .follow = true}) {}

Viewer::State Viewer::ReadFor(Duration time) {
  if (state_ == State::kDone) return state_;
  const auto deadline = std::chrono::steady_clock::now() + time;
  State state = State::kReading;
  try {
    while (state == State::kReading && std::chrono::steady_clock::now() < deadline) {
      state = reader_.Step();
    }
    index_.AddLosses(catalog_);
    if (state == State::kDone) summary_ = summarizer_.Finish(catalog_);
  } catch (const Error& error) {
    failure_ = std::string("the rest could not be read: ") + error.what();
    state = State::kDone;
  }
  if (const std::optional<Window>& extent = index_.extent(); extent && !origin_) {
    origin_ = catalog_.runs.front().start.value_or(extent->from);
  }
  // Once it has caught up, reading more is part of following.
  if (state != State::kReading) state_ = state;
  return state;
}

void Viewer::OnRows(model::Batch batch) {
  index_.OnRows(batch);
  summarizer_.OnRows(batch);
}

Response Viewer::Answer(const Request& request) const {
  const std::string& route = request.route;
  if (route.empty()) return {Html(Page::kViewer, "null"), "text/html; charset=utf-8"};
  JsonWriter json;
  Describer describer(index_, catalog_, origin(), json);
  const Parameters given(request, index_, origin());
  if (route == "overview") {
    WriteOverview(json);
  } else if (route == "scene") {
    describer.Scene(given.Tracks(), given.Span(Duration(1)),
                    static_cast<size_t>(given.Integer("columns", 1, kMaxColumns)));
  } else if (route == "details") {
    const auto look = static_cast<uint32_t>(given.Integer("look", 0, UINT32_MAX));
    describer.Details(FindLongest(index_, given.Track(), look, given.Span()));
  } else if (route == "totals") {
    describer.Totals(AddUp(index_, given.Tracks(), given.Span()));
  } else if (route == "matches") {
    WriteMatches(json, index_, given.Text("text"));
  } else if (route == "next") {
    describer.Slice(FindNext(index_, MatchLooks(index_, given.Text("text")), given.Instant("time"),
                             given.Track(), given.Heading()));
  } else {
    throw Refusal(kNotFound, "there is no such route");
  }
  return {json.Take()};
}

void Viewer::WriteOverview(JsonWriter& json) const {
  json.BeginObject().Field("title", title_).Field("state", ToString(state_));
  json.Field("edition", edition_).Field("progress", progress_).Field("events", index_.size());
  json.Field("lost", analysis::CountLost(catalog_));
  json.Field("losses", analysis::DescribeLosses(catalog_)).Key("extent");
  if (const std::optional<Window>& extent = index_.extent()) {
    json.BeginObject().Field("from", (extent->from - origin()).count());
    json.Field("to", (extent->to - origin()).count()).EndObject();
  } else {
    json.Raw("null");
  }
  json.Key("sections");
  Describer(index_, catalog_, origin(), json).Sections(index_.OrderTracks());

  std::vector<std::string> notes;
  if (summary_) notes = summary_->notes;
  if (!failure_.empty()) notes.push_back(ValidUtf8(failure_));
  if (index_.subjects().cut()) {
    notes.push_back("over " + FormatCount(model::Subjects::kMaxWhole) +
                    " kinds of event differ in their details, so later ones have only a name");
  }
  const bool has_headline = summary_ && index_.extent();
  json.Array("notes", notes).Field("headline", has_headline ? headline_(*summary_) : "");
  json.Field("why_empty", index_.extent() ? "" : analysis::WhyEmpty(catalog_));
  json.Key("findings").BeginArray();
  if (summary_) {
    for (const analysis::Finding& finding : summary_->findings) WriteFinding(json, finding);
  }
  json.EndArray().EndObject();
}

void Viewer::WriteFinding(JsonWriter& json, const analysis::Finding& finding) const {
  json.BeginObject().Field("cost_ns", finding.cost.count()).Field("text", finding.text);
  if (finding.saving) json.Field("saving_ns", finding.saving->count());
  json.Field("origin", finding.origin).Field("remedy", finding.remedy).Key("evidence");
  if (finding.end <= finding.start || finding.device == nullptr) {
    json.Raw("null").EndObject();
    return;
  }
  json.BeginObject().Field("from", (finding.start - origin()).count());
  json.Field("to", (finding.end - origin()).count()).Key("lanes").BeginArray();
  for (const uint32_t number : index_.OrderTracks()) {
    if (index_.tracks()[number].process == finding.device->process) json.Value(number);
  }
  json.EndArray().EndObject().EndObject();
}

}  // namespace gpurec::view
