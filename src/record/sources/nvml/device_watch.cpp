#include "record/sources/nvml/device_watch.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "record/sources/nvml/entry.h"
#include "record/sources/nvml/nvml.h"
#include "trace/event/ailments.h"

namespace gpurec::nvml {
namespace {

constexpr Duration kSamplePeriod = std::chrono::milliseconds(200);
constexpr auto kUpdatePeriod = std::chrono::seconds(1);  // Each makes a chunk.

// NVML can spin for milliseconds, so this is only a guard against a driver that would take a core.
constexpr int kRestPerWork = 4;

// How often, and for how long, a new process is asked which devices it uses. On a busy GPU it
// can take many seconds to get its context.
constexpr auto kLookPeriod = std::chrono::milliseconds(100);
constexpr auto kLookFor = std::chrono::seconds(20);

constexpr auto kPatienceForALastLook = std::chrono::milliseconds(500);

constexpr size_t kMaxWaiting = 1 << 16;

}  // namespace

struct DeviceWatch::Shared {
  std::atomic<bool> has_nvml = false;
  std::mutex mutex;
  std::condition_variable has_uuids;
  std::vector<std::string> uuids;
  std::vector<std::pair<std::string, Reading>> readings;
  std::condition_variable has_read;
  Time last_round;  // When the latest that is over began.
};

DeviceWatch::DeviceWatch(collector::Collector& collector, const Clock& clock)
    : collector_(collector), clock_(clock), shared_(std::make_shared<Shared>()) {}

void DeviceWatch::Update(bool now) {
  const Time time = clock_.Now();
  // NVML takes a while to start, so that goes on beside the program's own start.
  if (collector_.live_processes() > 0 && !std::exchange(started_, true)) StartSampling();
  if (AwaitsADevice(time)) {
    collector_.Poll(collector::Collector::Flush::kEverything);
  } else if (!now && !devices_.empty() && time < next_update_) {
    return;
  }
  next_update_ = time + kUpdatePeriod;
  const std::scoped_lock lock(shared_->mutex);
  for (const collector::DeviceText& found : collector_.Devices()) {
    if (!found.uuid.empty() && found.device.api != event::Api::kHsa &&
        devices_.emplace(found.uuid, found).second) {
      shared_->uuids.push_back(found.uuid);
      shared_->has_uuids.notify_one();
    }
  }
  for (const auto& [uuid, reading] : std::exchange(shared_->readings, {})) {
    collector_.log().Sampled(devices_.at(uuid), reading.sample);
    for (event::DeviceEvent event : reading.events) {
      event.time = reading.sample.time;
      Log(devices_.at(uuid), event);
    }
  }
}

// A note is told at once, and outlives a window.
void DeviceWatch::Log(const collector::DeviceText& device, event::DeviceEvent event) {
  collector::RunLog& log = collector_.log();
  const bool is_grave = CulpritOf(event) >= event::Culprit::kUnknown;
  if (!is_grave && log.IsResting(event.time)) return;
  event.device = log.Define(device);
  log.Add(event);
  if (!is_grave && event.kind != event::Ailment::kRemapPending) return;
  const char* remedy = CulpritOf(event) == event::Culprit::kUnknown
                           ? "dmesg has the driver's own account"
                           : "move the job to another GPU, and have this one reset and checked";
  log.Note(
      fmt::format("{} (GPU-{}) reported {}; {}", device.name, device.uuid, Describe(event), remedy),
      event::NoteKind::kAdvice);
}

// A program that has failed may have died of an error that is yet to be read.
void DeviceWatch::Stop(End /*end*/) {
  if (collector_.manifest().program_status == 0 || !shared_->has_nvml || devices_.empty()) return;
  const Time now = clock_.Now();
  {
    std::unique_lock lock(shared_->mutex);
    shared_->has_read.wait_for(lock, kPatienceForALastLook,
                               [&] { return shared_->last_round >= now; });
  }
  Update(true);
}

// The collector knows of a device only from a chunk, which would otherwise wait for a second.
bool DeviceWatch::AwaitsADevice(Time now) {
  const size_t processes = collector_.live_processes();
  if (processes > std::exchange(processes_, processes)) process_came_ = now;
  if (!shared_->has_nvml || now < next_look_ || now - process_came_ > kLookFor) return false;
  next_look_ = now + kLookPeriod;
  return collector_.Devices().size() < processes;
}

void DeviceWatch::StartSampling() {
  try {
    std::thread(Sample, shared_, std::cref(clock_)).detach();
  } catch (const std::system_error&) {
    collector_.log().Note(
        "the GPUs' memory and power were not sampled: a thread could not be started; raise ulimit "
        "-u");
  }
}

void DeviceWatch::Sample(const std::shared_ptr<Shared>& shared, const Clock& clock) {
  const ReadDevice read = OpenNvml();
  shared->has_nvml = static_cast<bool>(read);
  while (read) {
    std::unique_lock lock(shared->mutex);
    shared->has_uuids.wait(lock, [&] { return !shared->uuids.empty(); });
    const Time start = clock.Now();
    const int64_t work_before = Clock::ReadNs(CLOCK_THREAD_CPUTIME_ID);
    for (const std::string& uuid : std::vector(shared->uuids)) {
      lock.unlock();
      std::optional<Reading> reading = read(uuid, start);
      lock.lock();
      if (!reading || shared->readings.size() == kMaxWaiting) continue;
      reading->sample.time = clock.Now();
      shared->readings.emplace_back(uuid, std::move(*reading));
    }
    shared->last_round = start;
    shared->has_read.notify_one();
    lock.unlock();
    const Duration work(Clock::ReadNs(CLOCK_THREAD_CPUTIME_ID) - work_before);
    std::this_thread::sleep_for(std::max(start + kSamplePeriod - clock.Now(), work * kRestPerWork));
  }
}

std::unique_ptr<sources::Source> InCollector(const sources::CollectorSide& side) {
  return std::make_unique<DeviceWatch>(side.collector, side.clock);
}

}  // namespace gpurec::nvml
