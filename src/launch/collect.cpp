#include "launch/collect.h"

#include <unistd.h>

#include "collector/collector.h"
#include "collector/recovery.h"
#include "launch/census.h"
#include "launch/child.h"

namespace gpurec::launch {
namespace {

using collector::Collector;
using std::chrono::milliseconds;

// Workers usually die just after the program that started them.
constexpr auto kStragglerGrace = milliseconds(100);
constexpr auto kGracePoll = milliseconds(2);
constexpr auto kRetryPeriod = milliseconds(200);

}  // namespace

int Collect(const ring::RingDirectory& directory, const File& trace) {
  ring::Manifest& manifest = directory.manifest();
  collector::ResumePoint point = collector::FindResumePoint(trace);
  collector::FileSink sink(trace, point.offset);
  Collector collector(directory, sink, std::move(point));
  Census census(manifest, collector.log());
  const pid_t launcher = manifest.launcher_pid;

  std::optional<Time> ended;
  while (true) {
    const Time now = manifest.clock.Now();
    const bool news = manifest.program_end_ns != 0 || getppid() != launcher;
    if (!ended && news && collector::ProgramIsOver(manifest)) ended = now;
    const bool closing = ended && manifest.stragglers == 0;
    Duration pause = kRetryPeriod;
    try {
      census.LookIfDue();
      collector.Poll(closing ? Collector::Flush::kEverything : Collector::Flush::kWhenDue);
      if (ended && collector.live_processes() == 0) {
        census.ExplainIfEmpty();
        collector.Finish();
        manifest.write_error = 0;
        return 0;
      }
      manifest.write_error = 0;
      if (closing && now - *ended >= kStragglerGrace) {
        manifest.stragglers = static_cast<uint32_t>(collector.live_processes());
      }
      pause = closing ? kGracePoll : collector.Patience();
    } catch (const SystemError& error) {
      manifest.write_error = error.code();
      if (ended) return 0;
    }
    WaitForSignal(SignalSet({kWakeSignal}), pause);
  }
}

}  // namespace gpurec::launch
