#include "read/files/chrome/chrome_event.h"

#include <algorithm>

#include "base/number.h"
#include "read/model/enum_names.h"

namespace gpurec::imports {
namespace {

constexpr int kNanosecondsInMicrosecond = 3;  // As a power of ten.
constexpr size_t kMaxSeries = 1024;
constexpr size_t kMaxSeriesName = 1024;

// Below this, 1e6 is how a round number is written. Above, it is a clock that has lost digits.
constexpr Stamp kLargeTime = 1'000'000'000'000;

ChromeEvent::Identity Identify(std::string_view text, std::string& kept) {
  if (const std::optional<int64_t> number = ParseWhole(text)) return {.key = *number};
  kept = text;
  return {.key = static_cast<int64_t>(HashOf(text)) | INT64_MIN, .is_text = true};
}

void ReadExtent(Json& json, std::array<uint32_t, 3>& extent) {
  size_t axis = 0;
  json.Elements([&] {
    const uint32_t size = Narrow(json.Whole());
    if (axis < extent.size()) extent[axis++] = size;
  });
}

void ReadWords(Json& json, std::vector<std::string>& words) {
  constexpr size_t kMostWords = 32;
  constexpr size_t kLongestWord = 64;
  json.Elements([&] {
    const std::string_view word = json.Text();
    if (words.size() < kMostWords) words.emplace_back(word.size() <= kLongestWord ? word : "");
  });
}

// A mark of our own export has a word here, and a call of HIP's the number of its hipMemcpyKind.
void ReadKind(std::string_view kind, ChromeEvent::Numbers& is) {
  using enum event::Memory;
  is.tells_of_loss = kind == "loss" || kind == "gap";
  if (kind == "1") std::tie(is.source, is.destination) = std::pair(kHost, kDevice);
  if (kind == "2") std::tie(is.source, is.destination) = std::pair(kDevice, kHost);
}

// The value that model::ToString spells as `word`.
template <class Enum>
Enum FromWord(std::string_view word, Enum otherwise) {
  for (uint8_t number = 1; !model::ToString(Enum{number}).empty(); ++number) {
    if (model::ToString(Enum{number}) == word) return Enum{number};
  }
  return otherwise;
}

}  // namespace

[[gnu::flatten]] void ChromeEvent::Read(Json& json) {
  is = {};
  for (std::string* text : {&name, &category, &id_text, &label, &shapes, &stack, &details})
    text->clear();
  types.clear();
  values.clear();
  series.clear();
  collective.Clear();
  json.Members([&](std::string_view key) { ReadMember(json, key); });
}

void ChromeEvent::ReadMember(Json& json, std::string_view key) {
  if (key == "ph") {
    const std::string_view phase = json.Text();
    is.phase = phase.size() == 1 ? phase.front() : '\0';
    // A third of PyTorch's events are arrows, which only repeat what `correlation` says.
    if (is.phase == 's' || is.phase == 'f') json.SkipToBrace();
  } else if (key == "args") {
    json.Members([&](std::string_view inner) { ReadArgument(json, inner); });

  } else if (key == "name") {
    name = json.Text();
  } else if (key == "cat") {
    category = json.Text();
  } else if (key == "pid") {
    is.pid = Identify(json.Text(), pid_text);
  } else if (key == "tid") {
    is.tid = Identify(json.Text(), tid_text);
  } else if (key == "ts") {
    if (const auto time = ParseDecimal(json.Text(), kNanosecondsInMicrosecond)) {
      is.start = time->value;
      is.coarse = time->last_digit > 0 && time->value > kLargeTime;
    }
  } else if (key == "dur") {
    if (const auto time = ParseDecimal(json.Text(), kNanosecondsInMicrosecond))
      is.duration = time->value;
  } else if (key == "id" || key == "id2") {
    ReadId(json);
  } else {
    json.Skip();
  }
}

void ChromeEvent::ReadId(Json& json) {
  if (json.Peek() != '{') {
    id_text = json.Text();
    return;
  }
  json.Members([&](std::string_view scope) {
    is.global_id = scope == "global";
    id_text = json.Text();
  });
}

void ChromeEvent::ReadArgument(Json& json, std::string_view key) {
  // With sorted keys the phase comes later, and any number may turn out to be a counter's.
  if (is.phase == 'C' || is.phase == 0) key = NoteSeries(json, key);
  if (std::optional<int64_t>* whole = WholeArgument(key)) {
    *whole = json.Whole();
  } else if (key == "grid" || key == "block") {
    ReadExtent(json, key == "grid" ? is.shape.grid : is.shape.block);
  } else if (key == "registers per thread") {
    is.shape.registers = Narrow(json.Whole());
  } else if (key == "shared memory") {
    is.shape.shared_bytes = event::ToMaybe(json.Whole());
  } else if (key == "graph id" || key == "graph node id") {
    uint32_t& id = key == "graph id" ? is.shape.graph : is.shape.node;
    id = static_cast<uint32_t>(json.Whole().value_or(0));  // CUDA puts the graph above the node.
  } else if (key == "Input Dims" || key == "Input dims") {
    json.Spell(shapes);
  } else if (std::vector<std::string>* words = WordsArgument(key)) {
    ReadWords(json, *words);
  } else if (std::string* text = TextArgument(key)) {
    *text = json.Text();
  } else if (key == "kind") {
    ReadKind(json.Text(), is);
  } else if (key == "state") {
    is.state = FromWord(json.Text(), is.state);
  } else if (key == "source" || key == "destination") {
    event::Memory& memory = key == "source" ? is.source : is.destination;
    memory = FromWord(json.Text(), memory);
  } else if (!collective.Read(json, key)) {
    json.Skip();
  }
}

// Returns a copy of `key` that outlasts the glance.
std::string_view ChromeEvent::NoteSeries(Json& json, std::string_view key) {
  series_name_ = key.substr(0, kMaxSeriesName);
  const bool is_cut = key.size() > kMaxSeriesName;
  if (const std::optional<double> value = ParseNumber<double>(json.Glance())) {
    if (is_cut || series.size() == kMaxSeries) {
      ++is.series_skipped;
    } else {
      series.emplace_back(series_name_, *value);
    }
  }
  return series_name_;
}

std::vector<std::string>* ChromeEvent::WordsArgument(std::string_view key) {
  if (key == "Input type") return &types;
  return key == "Concrete Inputs" ? &values : nullptr;
}

std::string* ChromeEvent::TextArgument(std::string_view key) {
  if (key == "Call stack") return &stack;
  if (key == "name") return &label;
  if (key == "kernel_details" || key == "memcpy_details" || key == "memset_details")
    return &details;
  return nullptr;
}

std::optional<int64_t>* ChromeEvent::WholeArgument(std::string_view key) {
  if (key == "correlation") return &is.correlation;
  if (key == "device" || key == "Device Id") return &is.device;
  if (key == "stream") return &is.stream;
  if (key == "bytes" || key == "Bytes") return &is.bytes;
  if (key == "Addr") return &is.address;
  if (key == "Device Type") return &is.device_type;
  if (key == "Total Allocated") return &is.total_allocated;
  if (key == "process") return &is.process;
  if (key == "rank") return &is.rank;
  if (key == "world_size") return &is.world_size;
  if (key == "Sequence number") return &is.sequence;
  if (key == "Fwd thread id") return &is.forward_thread;
  if (key == "status") return &is.status;
  return TrackArgument(key);
}

std::optional<int64_t>* ChromeEvent::TrackArgument(std::string_view key) {
  if (key == "correlation_id") return &is.xla_correlation;
  if (key == "BeginNs") return &is.begin_ns;
  if (key == "EndNs") return &is.end_ns;
  if (key == "dev-id") return &is.rocprof_device;
  if (key == "stream-id") return &is.stream;
  if (key == "queue-id") return &is.queue;
  if (key == "pid") return &is.host_pid;
  if (key == "tid") return &is.host_tid;
  return nullptr;
}

bool IsEventKey(std::string_view key) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"args", "bp", "cat", "cname", "dur", "id", "name", "ph", "pid", "s", "tid", "ts"});
  return std::ranges::binary_search(kKeys, key);
}

}  // namespace gpurec::imports
