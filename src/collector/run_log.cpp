#include "collector/run_log.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/process.h"

namespace gpurec::collector {
namespace {

constexpr auto kWallClockPeriod = std::chrono::seconds(10);
constexpr std::string_view kMoreRoom =
    "give it more room (docker run --shm-size=1g), or pass --ring-dir DIR";

}  // namespace

RunLog::RunLog(const ring::RingDirectory& directory, TraceWriter& writer)
    : directory_(directory), writer_(writer) {
  for (const auto& [id, text] : logged().names().all()) names_.emplace(text, id);
}

void RunLog::Start(std::string_view command) {
  const ring::Manifest& manifest = directory_.manifest();
  Add(event::RunStart{.time = manifest.clock.Now(),
                      .id = manifest.run_id,
                      .host = Intern(HostName()),
                      .command = Intern(command),
                      .version = Intern(GPUREC_VERSION),
                      .ring_directory = Intern(directory_.path()),
                      .budget_ppm = manifest.settings.budget_ppm});
}

void RunLog::Note(std::string_view text, event::NoteKind kind) {
  const event::NameId id = Intern(text);
  if (!logged().HasNote(id)) Add(event::Note{.text = id, .kind = kind});
}

void RunLog::NoteRingFailure(int code) {
  const std::string parent = DirectoryOf(directory_.path());
  if (code == ENOSPC) {
    Note(fmt::format("a process was not recorded because {} is full; {}", parent, kMoreRoom));
  } else if (code == EFBIG) {
    Note(
        "a process was not recorded because its file size limit is under 512 KiB; raise ulimit -f");
  } else {
    Note(
        fmt::format("a process was not recorded because it could not make its ring in {}: {}; "
                    "pass --ring-dir DIR to use another place",
                    parent, ErrnoText(code)));
  }
}

void RunLog::NoteIfSmall(size_t ring_bytes) {
  if (ring_bytes >= directory_.manifest().ring_bytes / 2) return;
  Note(fmt::format("{} is short of space, so rings are small and a burst of events may be lost; {}",
                   DirectoryOf(directory_.path()), kMoreRoom),
       event::NoteKind::kAdvice);
}

void RunLog::Sighted(uint32_t pid, uint32_t parent_pid, std::string_view command) {
  Add(event::Sighting{.pid = pid, .parent_pid = parent_pid, .command = Intern(command)});
}

void RunLog::Sampled(const DeviceText& device, event::DeviceSample sample) {
  const event::NameId uuid = Intern(device.uuid);
  const auto& known = logged().devices();
  const auto found =
      std::ranges::find_if(known, [&](const auto& entry) { return entry.second.uuid == uuid; });
  sample.device = found != known.end() ? found->first
                                       : event::DeviceId{static_cast<uint32_t>(known.size() + 1)};
  if (found == known.end()) {
    event::Device definition = device.device;
    definition.id = sample.device;
    definition.name = Intern(device.name);
    definition.uuid = uuid;
    Add(definition);
  }
  Add(sample);
}

void RunLog::Update() {
  const ring::Manifest& manifest = directory_.manifest();
  if (const Time now = manifest.clock.Now(); now >= next_wall_clock_) {
    Add(event::WallClock{.time = now,
                         .unix_ns = static_cast<uint64_t>(Clock::ReadNs(CLOCK_REALTIME))});
    next_wall_clock_ = now + kWallClockPeriod;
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

event::NameId RunLog::Intern(std::string_view text) {
  if (text.empty()) return event::NameId::kNone;
  text = text.substr(0, event::Name::kMaxBytes);
  if (const auto found = names_.find(text); found != names_.end()) return found->second;
  const auto& defined = logged().names().all();
  const event::NameId id{defined.empty() ? 1 : static_cast<uint32_t>(defined.rbegin()->first) + 1};
  Add(event::Name{.id = id, .text = text});
  names_.emplace(text, id);
  return id;
}

}  // namespace gpurec::collector
