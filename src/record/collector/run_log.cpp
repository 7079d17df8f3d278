#include "record/collector/run_log.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/process.h"

namespace gpurec::collector {
namespace {

constexpr auto kWallClockPeriod = std::chrono::seconds(10);
constexpr Duration kShortestIdleness = std::chrono::seconds(5);
constexpr int kIdlenessPerPause = 4;
constexpr std::string_view kMoreRoom =
    "give it more room (docker run --shm-size=1g), or pass --ring-dir DIR";

}  // namespace

RunLog::RunLog(const ring::RingDirectory& directory, TraceWriter& writer)
    : directory_(directory),
      writer_(writer),
      last_activity_(directory.manifest().clock.Now()),
      last_wall_clock_(last_activity_ - kWallClockPeriod) {
  for (const event::Name& name : logged().names().List()) names_.emplace(name.text, name.id);
}

void RunLog::Start(std::string_view command) {
  const ring::Manifest& manifest = directory_.manifest();
  Add(event::RunStart{
      .time = manifest.clock.Now(),
      .id = manifest.run_id,
      .host = Intern(HostName()),
      .command = Intern(command),
      .version = Intern(GPUREC_VERSION),
      .ring_directory = Intern(directory_.path()),
      .budget_ppm = manifest.settings.budget_ppm,
      .metric_period_ns = static_cast<uint32_t>(manifest.settings.metric_period.count())});
}

void RunLog::Note(std::string_view text, event::NoteKind kind) {
  const event::NameId id = Intern(text);
  if (!logged().HasNote(id)) Add(event::Note{.text = id, .kind = kind});
}

void RunLog::Count(event::LossKind kind, uint64_t total) {
  if (total <= logged().Lost(kind)) return;
  const Time now = directory_.manifest().clock.Now();
  Add(event::Loss{.start = now, .end = now, .total = total, .kind = kind});
}

void RunLog::NoteRingFailure(int code) {
  const std::string parent = DirectoryOf(directory_.path());
  if (code == ENOSPC) {
    Note(fmt::format("processes were not recorded because {} is full; {}", parent, kMoreRoom));
  } else if (code == EFBIG) {
    Note(
        "processes were not recorded because their file size limit is under 512 KiB; raise "
        "ulimit -f");
  } else {
    Note(fmt::format(
        "processes were not recorded because they could not make their rings in {}: {}; "
        "pass --ring-dir DIR to use another place",
        parent, ErrnoText(code)));
  }
}

void RunLog::NoteSmallRing(int code) {
  constexpr std::string_view kEffect = "so rings are small and a burst of events may be lost";
  Note(code == EFBIG ? fmt::format("the file size limit is low, {}; raise ulimit -f", kEffect)
                     : fmt::format("{} is short of space, {}; {}", DirectoryOf(directory_.path()),
                                   kEffect, kMoreRoom),
       event::NoteKind::kAdvice);
}

void RunLog::NoteOverflow() {
  Note(fmt::format("{} is short of space, so some rings are in {}, which may be slower; {}",
                   DirectoryOf(directory_.path()), directory_.OverflowPath(), kMoreRoom),
       event::NoteKind::kAdvice);
}

void RunLog::Sighted(uint32_t pid, uint32_t parent_pid, std::string_view command) {
  Add(event::Sighting{.pid = pid, .parent_pid = parent_pid, .command = Intern(command)});
}

void RunLog::Sampled(const DeviceText& device, event::DeviceSample sample) {
  if (!IsDue(sample.time, last_samples_[Intern(device.uuid)])) return;
  sample.device = Define(device);
  Add(sample);
}

event::DeviceId RunLog::Define(const DeviceText& device) {
  const event::NameId uuid = Intern(device.uuid);
  for (const auto& [id, known] : logged().devices()) {
    if (known.uuid == uuid) return id;
  }
  event::Device definition = device.device;
  definition.id = event::DeviceId{static_cast<uint32_t>(logged().devices().size() + 1)};
  definition.name = Intern(device.name);
  definition.uuid = uuid;
  Add(definition);
  return definition.id;
}

void RunLog::Update() {
  const ring::Manifest& manifest = directory_.manifest();
  if (const Time now = manifest.clock.Now();
      now - last_wall_clock_ >= kWallClockPeriod && IsDue(now, last_wall_clock_)) {
    Add(event::WallClock{.time = now,
                         .unix_ns = static_cast<uint64_t>(Clock::ReadNs(CLOCK_REALTIME))});
  }
  if (const int64_t end_ns = manifest.program_end_ns; end_ns != 0 && !logged().ended()) {
    const int status = manifest.program_status;
    Add(event::ProcessEnd{
        .time = TimeFromNs(end_ns),
        .ending = WIFSIGNALED(status) ? event::Ending::kSignal : event::Ending::kExit,
        .code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)});
  }
}

void RunLog::End() {
  Update();
  Add(event::RunEnd{.time = directory_.manifest().clock.Now()});
}

bool RunLog::IsResting(Time now) const {
  const ring::Settings& settings = directory_.manifest().settings;
  return settings.keeps_a_window() &&
         now - last_activity_ > std::max(settings.keep_time, kShortestIdleness);
}

// A window stays on what the program last did, so nothing is dropped while it is idle. What comes
// by the clock then comes ever less often: some fifty times in a week.
bool RunLog::IsDue(Time now, Time& last) const {
  if (IsResting(now) && now - last < (now - last_activity_) / kIdlenessPerPause) return false;
  last = now;
  return true;
}

event::NameId RunLog::Intern(std::string_view text) {
  if (text.empty()) return event::NameId::kNone;
  text = text.substr(0, event::Name::kMaxBytes);
  if (const auto found = names_.find(text); found != names_.end()) return found->second;
  const event::NameId id{static_cast<uint32_t>(logged().names().highest()) + 1};
  Add(event::Name{.id = id, .text = text});
  names_.emplace(text, id);
  return id;
}

}  // namespace gpurec::collector
