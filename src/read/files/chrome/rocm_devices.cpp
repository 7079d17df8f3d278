#include "read/files/chrome/rocm_devices.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "read/files/parse/decimal.h"

namespace gpurec::imports {

void RocmDevices::AddWork(int64_t number, const Record& op) {
  working_[number] |= op.destination != event::Memory::kHost;
}

void RocmDevices::Match() {
  std::vector<int64_t> gpus;
  for (const auto& [number, does_more] : working_) {
    if (does_more || !copies_on_cpus_) gpus.push_back(number);
  }
  if (gpus.empty()) return;

  std::set<int64_t> ordinals = OrdinalsWithMemory();
  if (ordinals.size() != gpus.size() && listed_.size() == gpus.size()) {
    const auto all = std::views::keys(listed_);
    ordinals = {all.begin(), all.end()};
  }
  if (ordinals.size() == gpus.size()) {
    for (size_t index = 0; const int64_t ordinal : ordinals)
      capture_.DescribeDevice(gpus[index++], Listed(ordinal));
  } else {
    // They keep the driver's numbers, and the GPUs of one machine are nearly always of one model.
    const auto differ = [](const auto& a, const auto& b) { return a.second.name != b.second.name; };
    const bool alike =
        !listed_.empty() && std::ranges::adjacent_find(listed_, differ) == listed_.end();
    for (const int64_t number : gpus) {
      event::Device device = alike ? listed_.begin()->second : event::Device();
      device.ordinal = Narrow(number);
      device.uuid = {};
      capture_.DescribeDevice(number, device);
    }
    if (!ordinals.empty()) {
      capture_.remarks.Say(Harm::kMended,
                           "its GPU work has the driver's numbers of devices and its memory has "
                           "HIP's, and they cannot be matched, so one GPU may be listed twice");
    }
  }
  if (gpus.size() > 1) return;
  const event::Device only = capture_.device(capture_.FindDevice(gpus.front()));
  for (const auto& [number, does_more] : working_) capture_.DescribeDevice(number, only);
}

// Moves the pools to devices of their own, since an ordinal may be the number of another GPU's
// work. Readers take devices that are described alike to be one.
std::set<int64_t> RocmDevices::OrdinalsWithMemory() {
  constexpr int64_t kApartFromWork = int64_t{1} << 40;
  std::set<int64_t> ordinals;
  for (uint32_t number = 1; number <= capture_.pool_count(); ++number) {
    event::DeviceId& device = capture_.pool(number).definition.device;
    if (device == event::DeviceId::kNone) continue;
    const int64_t ordinal = capture_.device(static_cast<uint16_t>(device)).ordinal;
    ordinals.insert(ordinal);
    capture_.DescribeDevice(kApartFromWork + ordinal, Listed(ordinal));
    device = event::DeviceId{capture_.FindDevice(kApartFromWork + ordinal)};
  }
  return ordinals;
}

event::Device RocmDevices::Listed(int64_t ordinal) const {
  const auto found = listed_.find(ordinal);
  return found != listed_.end() ? found->second : event::Device{.ordinal = Narrow(ordinal)};
}

}  // namespace gpurec::imports
