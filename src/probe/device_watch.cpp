#include "probe/device_watch.h"

#include <algorithm>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "probe/nvml.h"

namespace gpurec::probe {
namespace {

constexpr Duration kSamplePeriod = std::chrono::milliseconds(200);
constexpr auto kUpdatePeriod = std::chrono::seconds(1);  // Each makes a chunk.
constexpr int kRestPerWork = 500;
constexpr size_t kMaxWaiting = 1 << 16;

}  // namespace

struct DeviceWatch::Shared {
  std::mutex mutex;
  std::vector<std::string> uuids;
  std::vector<std::pair<std::string, event::DeviceSample>> samples;
};

DeviceWatch::DeviceWatch(collector::Collector& collector, const Clock& clock)
    : collector_(collector), clock_(clock), shared_(std::make_shared<Shared>()) {}

void DeviceWatch::Update(bool now) {
  if (!now && !devices_.empty() && clock_.Now() < next_update_) return;
  next_update_ = clock_.Now() + kUpdatePeriod;
  const bool started = !devices_.empty();
  const std::scoped_lock lock(shared_->mutex);
  for (const collector::DeviceText& found : collector_.Devices()) {
    if (!found.uuid.empty() && found.device.api != event::Api::kHsa &&
        devices_.emplace(found.uuid, found).second) {
      shared_->uuids.push_back(found.uuid);
    }
  }
  for (const auto& [uuid, sample] : std::exchange(shared_->samples, {})) {
    collector_.log().Sampled(devices_.at(uuid), sample);
  }
  if (started || devices_.empty()) return;
  try {
    std::thread(Sample, shared_, std::cref(clock_)).detach();
  } catch (const std::system_error&) {
    collector_.log().Note(
        "the GPUs' memory and power were not sampled: a thread could not be started; raise ulimit "
        "-u");
  }
}

void DeviceWatch::Sample(const std::shared_ptr<Shared>& shared, const Clock& clock) {
  for (const ReadDevice read = OpenNvml(); read;) {
    const int64_t work_before = Clock::ReadNs(CLOCK_THREAD_CPUTIME_ID);
    std::unique_lock lock(shared->mutex);
    for (const std::string& uuid : std::vector(shared->uuids)) {
      lock.unlock();
      std::optional<event::DeviceSample> sample = read(uuid);
      lock.lock();
      if (!sample || shared->samples.size() == kMaxWaiting) continue;
      sample->time = clock.Now();
      shared->samples.emplace_back(uuid, *sample);
    }
    lock.unlock();
    const Duration work(Clock::ReadNs(CLOCK_THREAD_CPUTIME_ID) - work_before);
    std::this_thread::sleep_for(std::max(kSamplePeriod, work * kRestPerWork));
  }
}

}  // namespace gpurec::probe
