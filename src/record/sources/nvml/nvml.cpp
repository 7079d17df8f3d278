#include "record/sources/nvml/nvml.h"

#if __has_include(<nvml.h>)
#include <nvml.h>

#include <array>
#include <map>

#include "base/symbol.h"
#include "record/sources/nvml/health.h"

namespace gpurec::nvml {
namespace {

using event::Throttle;

// An idle GPU lowers its clocks too, which holds nothing back.
Throttle ThrottleOf(unsigned long long reasons) {
  constexpr auto kCauses = std::to_array<std::pair<unsigned long long, Throttle>>({
      {nvmlClocksEventReasonSwPowerCap | nvmlClocksThrottleReasonHwPowerBrakeSlowdown,
       Throttle::kPower},
      {nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown,
       Throttle::kHeat},
      {nvmlClocksThrottleReasonHwSlowdown, Throttle::kHardware},
      {nvmlClocksEventReasonApplicationsClocksSetting, Throttle::kSetting},
  });
  uint32_t bits = 0;
  for (const auto& [mask, cause] : kCauses)
    bits |= (reasons & mask) != 0 ? static_cast<uint32_t>(cause) : 0;
  return Throttle{bits};
}

struct Nvml {
  // Whatever a GPU does not tell stays 0.
  std::optional<Reading> operator()(const std::string& uuid, Time now) {
    const auto [known, fresh] = handles.try_emplace(uuid);
    nvmlDevice_t& device = known->second;
    if (fresh && find(("GPU-" + uuid).c_str(), &device) != NVML_SUCCESS) device = nullptr;
    if (device == nullptr) return std::nullopt;
    event::DeviceSample sample;
    if (nvmlMemory_v2_t memory{.version = nvmlMemory_v2};
        get_memory(device, &memory) == NVML_SUCCESS) {
      sample.memory_used_bytes = memory.used;
    }
    get_power(device, &sample.power_mw);
    get_power_limit(device, &sample.power_limit_mw);
    get_clock(device, NVML_CLOCK_SM, &sample.core_mhz);
    get_clock(device, NVML_CLOCK_MEM, &sample.memory_mhz);
    get_temperature(device, NVML_TEMPERATURE_GPU, &sample.celsius);
    if (unsigned long long reasons = 0; get_reasons(device, &reasons) == NVML_SUCCESS) {
      sample.throttle = ThrottleOf(reasons);
    }
    Health& health = healths.try_emplace(device, library, device).first->second;
    return Reading{sample, health.Take(sample.throttle, now)};
  }

  void* library;
  GPUREC_VENDOR_FUNCTION(start, nvmlInit);
  GPUREC_VENDOR_FUNCTION(find, nvmlDeviceGetHandleByUUID);
  GPUREC_VENDOR_FUNCTION(get_memory, nvmlDeviceGetMemoryInfo_v2);
  GPUREC_VENDOR_FUNCTION(get_power, nvmlDeviceGetPowerUsage);
  GPUREC_VENDOR_FUNCTION(get_power_limit, nvmlDeviceGetEnforcedPowerLimit);
  GPUREC_VENDOR_FUNCTION(get_clock, nvmlDeviceGetClockInfo);
  // The drivers of CUDA 12 lack what replaces these two.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  GPUREC_VENDOR_FUNCTION(get_temperature, nvmlDeviceGetTemperature);
  GPUREC_VENDOR_FUNCTION(get_reasons, nvmlDeviceGetCurrentClocksThrottleReasons);
#pragma GCC diagnostic pop
  std::map<std::string, nvmlDevice_t> handles{};
  std::map<nvmlDevice_t, Health> healths{};
};

}  // namespace

ReadDevice OpenNvml() {
  try {
    void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) return {};
    const Nvml nvml{library};
    return nvml.start() == NVML_SUCCESS ? nvml : ReadDevice();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace gpurec::nvml

#else
gpurec::nvml::ReadDevice gpurec::nvml::OpenNvml() { return {}; }
#endif
