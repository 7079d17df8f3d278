#include "read/files/chrome/gpu_tracks.h"

#include <algorithm>

#include "base/number.h"
#include "base/text.h"
#include "read/files/capture/copies.h"
#include "read/files/parse/decimal.h"

namespace gpurec::imports {
namespace {

using event::OpKind;

constexpr Flaw kNotXlaWork{Harm::kLeftOut,
                           "page faults and allocations on the GPU's streams were skipped"};

// The number that follows `word` in `text`.
std::optional<uint32_t> NumberAfter(std::string_view text, std::string_view word) {
  const size_t at = text.find(word);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + word.size());
  return ParseNumber<uint32_t>(text.substr(0, text.find_first_not_of("0123456789")));
}

std::string_view DetailAfter(std::string_view details, std::string_view key) {
  const size_t at = details.find(key);
  if (at == std::string_view::npos) return {};
  details.remove_prefix(at + key.size());
  return details.substr(0, details.find(' '));
}

std::array<uint32_t, 3> ExtentIn(std::string_view text) {
  std::array<uint32_t, 3> extent{};
  const std::vector<std::string> sizes = Split(text, ',');
  for (size_t axis = 0; axis < std::min(sizes.size(), extent.size()); ++axis) {
    extent[axis] = Narrow(ParseWhole(sizes[axis]));
  }
  return extent;
}

// XLA writes "regs:32 static_shared:0 dynamic_shared:0 grid:8,1,1 block:128,1,1", or for a copy
// "kind_src:pinned kind_dst:device size:4096".
void ReadDetails(std::string_view details, Record& span, Dictionary& dictionary) {
  const auto whole = [&](std::string_view key) { return ParseWhole(DetailAfter(details, key)); };
  Shape shape{.grid = ExtentIn(DetailAfter(details, "grid:")),
              .block = ExtentIn(DetailAfter(details, "block:")),
              .registers = Narrow(whole("regs:"))};
  if (const auto fixed = whole("static_shared:"))
    shape.shared_bytes = event::ToMaybe(uint64_t{Narrow(fixed)} + Narrow(whole("dynamic_shared:")));
  span.extra = dictionary.ShapeNumber(shape);
  span.amount = Unsigned(whole("size:") ? whole("size:") : whole("num_bytes:"));
  span.source = MemoryNamed(DetailAfter(details, "kind_src:"));
  span.destination = MemoryNamed(DetailAfter(details, "kind_dst:"));
}

// rocprof v1 cuts `ts` and `dur` to microseconds, and has the exact times in its args.
void ReadExactTimes(const ChromeEvent::Numbers& is, Record& span) {
  constexpr int64_t kMicrosecond = 1000;
  if (!is.begin_ns || !is.end_ns || *is.begin_ns < 0 || *is.end_ns < 0 || span.start == kNever)
    return;
  if (*is.begin_ns / kMicrosecond == span.start / kMicrosecond) span.start = *is.begin_ns;
  if (__builtin_add_overflow(span.start, *is.end_ns - *is.begin_ns, &span.end)) span.end = kNever;
}

}  // namespace

void GpuTracks::Take(Record span, const ChromeEvent& event) {
  const ChromeEvent::Numbers& is = event.is;
  // Neither profiler writes a category, so most other files need not wait.
  const event::NameId process = capture_[capture_[span.thread].process].command;
  if (!event.category.empty() && !is.xla_correlation &&
      MeaningOf(capture_.dictionary[process]).track == Track::kHost) {
    AddZone(span);
    return;
  }
  span.link = Unsigned(is.xla_correlation);
  if (!event.details.empty()) ReadDetails(event.details, span, capture_.dictionary);
  ReadExactTimes(is, span);
  // With no stream in the args, the track's own number stands for it.
  const int64_t tid = is.tid.is_text ? 0 : is.tid.key;
  span.stream = event::StreamId{Narrow(is.stream ? is.stream : is.queue.value_or(tid))};
  if (is.rocprof_device) span.track = Narrow(is.rocprof_device) + 1;
  Keyed::Key key;
  if (is.begin_ns) key = {is.host_pid.value_or(0), is.host_tid.value_or(0)};
  waiting_.Add({key, span});
}

void GpuTracks::Finish() {
  if (waiting_.size() == 0) return;
  std::vector<Meaning> meanings;
  for (const Capture::Process& process : capture_.processes()) {
    const Meaning& meaning = meanings.emplace_back(MeaningOf(capture_.dictionary[process.command]));
    has_xla_ |= meaning.track == Track::kXlaDevice;
    has_rocprof_ |= meaning.track == Track::kRocprofDevice || meaning.track == Track::kRocprofCalls;
  }
  if (has_rocprof_) capture_.api = event::Api::kHsa;

  // Copies that name no device wait until it is known which ones have work.
  Sorter copies;
  waiting_.Drain([&](const Keyed& keyed) {
    const Meaning& meaning = meanings[Number(capture_[keyed.record.thread].process)];
    if (has_rocprof_ && meaning.track == Track::kRocprofCopies) {
      copies.Add(keyed);
    } else {
      Resolve(keyed.key, keyed.record, meaning);
    }
  });
  copies.Drain([this](const Keyed& keyed) {
    Resolve(keyed.key, keyed.record, {.track = Track::kRocprofCopies});
  });
}

GpuTracks::Meaning GpuTracks::MeaningOf(std::string_view name) {
  if (const auto ordinal = NumberAfter(name, "/device:GPU:")) return {Track::kXlaDevice, *ordinal};
  // Older versions of rocprof number their sections, as in "4 GPU0".
  name.remove_prefix(std::min(name.find_first_not_of("0123456789 "), name.size()));
  if (name == "COPY") return {Track::kRocprofCopies};
  if (name == "CPU HIP API" || name == "CPU HSA API") return {Track::kRocprofCalls};
  if (name == "Markers and Ranges") return {Track::kRocprofMarkers};
  if (name.starts_with("GPU Barriers")) return {Track::kRocprofBarriers};
  const auto ordinal =
      name.starts_with("GPU") ? ParseNumber<uint32_t>(name.substr(3)) : std::nullopt;
  return ordinal ? Meaning{Track::kRocprofDevice, *ordinal} : Meaning();
}

void GpuTracks::Resolve(const Keyed::Key& key, Record span, const Meaning& meaning) {
  if (meaning.track == Track::kXlaDevice) {
    AddOnXlaDevice(span, meaning.ordinal);
    return;
  }
  if (meaning.track == Track::kHost || !has_rocprof_) {
    if (has_xla_ && span.link != 0) {
      AddCall(span);
    } else {
      AddZone(span);
    }
    return;
  }
  const std::string_view name = capture_.dictionary[NameOf(span)];
  span.thread = RocprofThread(key, span);
  if (meaning.track == Track::kRocprofCalls) {
    AddCall(span);
  } else if (meaning.track == Track::kRocprofMarkers) {
    AddZone(span);
  } else if (meaning.track == Track::kRocprofBarriers || name == "<barrier packet>") {
    capture_.remarks.Count(kNotWork);
  } else if (meaning.track == Track::kRocprofCopies) {
    AddRocprofCopy(span);
  } else {
    AddWork(span, KindOfWork(name),
            rocprof_devices_[meaning.ordinal] = capture_.FindDevice(meaning.ordinal));
  }
}

void GpuTracks::AddOnXlaDevice(Record span, uint32_t ordinal) {
  const std::string_view line = capture_.dictionary[capture_[span.thread].name];
  const std::string_view name = capture_.dictionary[NameOf(span)];
  const std::optional<uint32_t> stream = NumberAfter(line, "Stream #");
  span.thread = ThreadId::kUnknown;
  if (!stream && (!line.empty() || span.link == 0)) {
    // Lines such as "XLA Ops" and "XLA Modules" tell of the same work again.
    capture_.Add(
        {.start = span.start, .end = span.end, .subject = span.subject, .kind = Kind::kGpuZone});
  } else if ((name.starts_with("UM_") && !IsMigration(name)) || name == "MemoryAlloc" ||
             name == "MemoryFree") {
    capture_.remarks.Count(kNotXlaWork);
  } else {
    if (stream) span.stream = event::StreamId{*stream};
    AddWork(span, name.starts_with("CudaGraphExec:") ? OpKind::kGraph : KindOfWork(name),
            capture_.FindDevice(ordinal));
  }
}

void GpuTracks::AddRocprofCopy(Record span) {
  const std::string_view name = capture_.dictionary[NameOf(span)];
  uint16_t device = rocprof_devices_.size() == 1 ? rocprof_devices_.begin()->second : 0;
  if (span.track != 0) device = capture_.FindDevice(span.track - 1);
  AddWork(span, KindOfWork(name) == OpKind::kFill ? OpKind::kFill : OpKind::kCopy, device);
}

void GpuTracks::AddWork(Record op, OpKind kind, uint16_t device) {
  const event::NameId name = NameOf(op);
  op.kind = Kind::kOp;
  op.op = kind;
  op.subject = Number(name);
  op.device = device;
  op.track = 0;
  if (kind == OpKind::kKernel) op.amount = 0;
  if (kind == OpKind::kCopy) {
    const Record told = op;
    DescribeCopy(capture_.dictionary, op);
    if (told.source != event::Memory::kUnknown) op.source = told.source;
    if (told.destination != event::Memory::kUnknown) op.destination = told.destination;
  }
  capture_.Add(op);
}

void GpuTracks::AddCall(const Record& call) {
  capture_.Add({.start = call.start,
                .end = call.end,
                .link = call.link,
                .thread = call.thread,
                .subject = Number(NameOf(call)),
                .kind = Kind::kCall});
}

void GpuTracks::AddZone(const Record& zone) {
  capture_.Add(
      {.start = zone.start, .end = zone.end, .thread = zone.thread, .subject = zone.subject});
}

// The pids of the file are its sections, which one process fills.
ThreadId GpuTracks::RocprofThread(const Keyed::Key& key, const Record& span) {
  constexpr int64_t kApartFromSections = int64_t{1} << 40;
  const int64_t tid = key.minor > 0 ? key.minor : capture_[span.thread].tid;
  const ProcessId process = capture_.FindProcess(kApartFromSections + Narrow(key.major));
  capture_[process].pid = Narrow(key.major);
  return capture_.FindThread(process, tid);
}

event::NameId GpuTracks::NameOf(const Record& span) const {
  return capture_.dictionary[event::SiteId{span.subject}].name;
}

}  // namespace gpurec::imports
