#include "record/collector/collector.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "record/collector/recovery.h"
#include "record/ring/holding_writer.h"
#include "record/ring/writer.h"

namespace gpurec::collector {
namespace {

using std::chrono::milliseconds;

// A ring this full is emptied at once. Until then records wait, since large chunks pack better.
constexpr double kUrgentBacklog = 1.0 / 8;

constexpr auto kBusyPoll = milliseconds(2);
constexpr auto kUsualPoll = milliseconds(20);

// Waking is most of what an idle collector costs. Its rings are empty, and one of the default size
// then takes 500,000 events a second for 100 ms.
constexpr auto kIdlePoll = milliseconds(40);
constexpr auto kIdleAfter = std::chrono::seconds(1);

constexpr auto kCensusPeriod = milliseconds(100);

// A ring that takes longer than this to make is found by a census.
constexpr auto kRingMakingTime = std::chrono::seconds(1);

// Whether enough descriptors are left above this one for all else that a collector opens.
bool CanKeep(const File& file) {
  constexpr rlim_t kSpared = 320;
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(file.descriptor()) + kSpared < limit.rlim_cur;
}

}  // namespace

Collector::Collector(const ring::RingDirectory& directory, Sink& sink, ResumePoint from,
                     uint64_t segment_bytes)
    : directory_(directory),
      sink_(sink),
      clock_(directory.manifest().clock),
      writer_(sink, std::move(from.writer), segment_bytes),
      log_(directory, writer_),
      resumed_(std::move(from.progress)) {
  const ring::Settings& settings = directory.manifest().settings;
  if (settings.keeps_a_window() || settings.saves) writer_.KeepTotals();
  for (const auto& [number, progress] : resumed_) {
    if (number == format::kRunItself || !writer_.checkpoint(number).ended()) continue;
    directory_.RemoveRing(number);  // In case the last collector died just before doing so.
    writer_.Forget(number);
  }
}

void Collector::Poll(Flush flush) {
  const Time now = clock_.Now();
  const bool everything = flush == Flush::kEverything;
  const bool census = everything || now >= next_census_;
  if (census) next_census_ = now + kCensusPeriod;
  if (census && !finished_) LookAfterFiles();
  if (!inside_program_ && (ExpectsARing(now) || census)) AdoptNewRings(now);
  writer_.Drain();

  backlog_ = 0;
  for (auto at = processes_.begin(); at != processes_.end();) {
    auto& [number, process] = *at++;
    // Asked before the records are taken, so that none can follow them.
    const bool ended = census && HasEnded(number, process);
    if (census && !ended) process.last_seen = now;
    if (ended) ring::PublishHeld(process.mapped.ring);
    const double backlog = process.reader.Backlog();
    backlog_ = std::max(backlog_, backlog);
    if (everything || ended || backlog >= kUrgentBacklog || now - process.flushed >= kMaxDelay) {
      Collect(number, process);
      process.flushed = now;
    }
    if (ended) Retire(number, process);
    writer_.Drain();
  }
  if (backlog_ > 0) last_active_ = now;

  if (finished_) return;
  log_.Update();
  writer_.FinishChunk();
  writer_.Drain();
  writer_.StartSegmentIfDue();
  writer_.Drain();
}

void Collector::GiveUpDescriptors() {
  inside_program_ = true;
  for (auto& [number, process] : processes_) process.file.reset();
}

bool Collector::AllHaveExited() const {
  return std::ranges::all_of(
      processes_, [](const auto& entry) { return entry.second.reader.Exit().has_value(); });
}

Duration Collector::Patience() const {
  if (backlog_ >= kUrgentBacklog / 2) return kBusyPoll;
  return clock_.Now() - last_active_ < kIdleAfter ? kUsualPoll : kIdlePoll;
}

void Collector::Finish() {
  writer_.Drain();
  if (std::exchange(finished_, true)) return;  // That was a second try.
  log_.End();
  writer_.FinishChunk([this] { directory_.Remove(); });
  writer_.Drain();
}

void Collector::LookAfterFiles() {
  ring::Manifest& manifest = directory_.manifest();
  if (const std::optional<std::string> harm = sink_.Mend()) {
    writer_.StartAgain();
    log_.Note(*harm);
    log_.Count(event::LossKind::kTraceCut, manifest.restarts + 1);
    writer_.FinishChunk([&manifest] { ++manifest.restarts; });
  }
  // Its time tells a later run how long ago this one was killed.
  const bool gone =
      utimensat(AT_FDCWD, directory_.path().c_str(), nullptr, 0) != 0 && errno == ENOENT;
  if (gone && !inside_program_) {
    log_.Note(directory_.path() +
              " was removed, so a process that began after that is not recorded; keep cleaners "
              "such as logind's RemoveIPC away from it, or pass --ring-dir DIR");
  }
}

bool Collector::HasEnded(uint32_t number, const Process& process) const {
  if (inside_program_) return process.reader.Exit().has_value();
  if (process.file) return !process.file->IsLockedElsewhere();
  try {
    return !directory_.OpenRing(number).IsLockedElsewhere();
  } catch (const Error&) {
    return process.reader.Exit() || ProgramIsOver(directory_.manifest());
  }
}

// Listing the directory costs more than the rest of a poll, and a process takes a number first.
bool Collector::ExpectsARing(Time now) {
  const uint32_t taken = directory_.manifest().processes;
  if (std::exchange(numbers_taken_, taken) != taken) last_active_ = number_taken_ = now;
  return now - number_taken_ < kRingMakingTime;
}

void Collector::AdoptNewRings(Time now) {
  for (const uint32_t number : directory_.ListRings()) {
    if (processes_.contains(number) || unreadable_.contains(number)) continue;
    try {
      File file = directory_.OpenRing(number);
      ring::MappedRing mapped = ring::RingDirectory::MapRing(file);
      const ring::RingReader reader(mapped.ring);
      if (directory_.HasOverflowed(number)) log_.NoteOverflow();
      processes_.emplace(
          number, Process{.file = CanKeep(file) ? std::optional(std::move(file)) : std::nullopt,
                          .mapped = std::move(mapped),
                          .reader = reader,
                          .earlier = std::move(resumed_[number]),
                          .flushed = now});
    } catch (const Error& error) {
      if (unreadable_.empty())
        log_.Note(std::string("a process is missing from the trace: ") + error.what());
      unreadable_.insert(number);
    }
  }
  const ring::Manifest& manifest = directory_.manifest();
  const uint32_t unrecorded = manifest.unrecorded;
  if (unrecorded > 0) log_.NoteRingFailure(manifest.ring_error);
  log_.Count(event::LossKind::kProcessUnrecorded, unrecorded + unreadable_.size());
  resumed_.clear();
}

void Collector::Collect(uint32_t number, Process& process) {
  if (const int code = process.reader.Hindrance()) log_.NoteSmallRing(code);
  writer_.Select(number);
  std::vector<ring::Extent> taken;
  const auto add = [&]<class Item>(const Item& item) {
    writer_.Add(item);
    if constexpr (std::is_same_v<Item, event::Site>) AddSymbols(number, item);
  };
  process.reader.ForEachUnread([&](const ring::Piece& piece) {
    if (!process.earlier.ForEachFresh(piece, add)) {
      ring::CountLoss(process.mapped.ring, event::LossKind::kRingDamaged, 1, clock_.Now());
    }
    if (!piece.records.empty()) log_.NoteActivity(clock_.Now());
    taken.push_back(piece.extent);
    if (writer_.ChunkIsFull()) StoreChunk(process, std::exchange(taken, {}));
  });
  for (const event::Loss& loss : process.reader.Losses()) {
    if (loss.total == writer_.checkpoint(number).Lost(loss.kind)) continue;
    writer_.Add(loss);
    process.reader.Acknowledge(loss);
  }
  StoreChunk(process, std::move(taken));
}

void Collector::AddSymbols(uint32_t number, const event::Site& site) {
  if (site.kind != event::SiteKind::kAddress || !symbolizer_) return;
  const std::string* library = writer_.checkpoint(number).names().Find(site.file);
  if (library == nullptr) return;
  for (uint32_t inlined = 0; event::Symbol symbol : symbolizer_(*library, site.line)) {
    symbol.site = site.id;
    symbol.inlined = inlined++;
    writer_.Add(symbol);
  }
}

std::vector<DeviceText> Collector::Devices() {
  std::vector<DeviceText> devices;
  for (const auto& [number, process] : processes_) {
    const Checkpoint& known = writer_.checkpoint(number);
    for (const auto& [id, device] : known.devices()) {
      devices.push_back(
          {device, known.names().Text(device.name), known.names().Text(device.uuid), known.pid()});
    }
  }
  return devices;
}

void Collector::StoreChunk(const Process& process, std::vector<ring::Extent> extents) {
  writer_.FinishChunk([reader = process.reader, extents = std::move(extents)] {
    for (const ring::Extent& extent : extents) reader.Release(extent);
  });
  writer_.Drain();
}

void Collector::Retire(uint32_t number, const Process& process) {
  // A collector that came after the death cannot tell when it was, and leaves the time blank.
  // A killed process keeps its ring locked for as long as the GPU's driver takes to let it go.
  const Time died = std::min(process.last_seen, process.reader.LastAlive().value_or(Time::max()));
  for (const event::Progress& mark : process.reader.LastProgress()) writer_.Add(mark);
  writer_.Add(process.reader.Exit().value_or(
      event::ProcessEnd{.time = died, .ending = event::Ending::kAbrupt}));
  writer_.FinishChunk([this, number, &process] {
    directory_.RemoveRing(number, &process.mapped);
    writer_.Forget(number);
    processes_.erase(number);
  });
}

}  // namespace gpurec::collector
