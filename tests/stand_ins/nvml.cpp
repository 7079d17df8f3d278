// A stand-in for libnvidia-ml.so.1, which knows the stand-in driver's GPU. It is held back by
// power. Each line of the file in STAND_IN_EVENTS is reported once, as an event's type and its
// data, and STAND_IN_ROWS names a file with the four figures of remapped rows.

#include <nvml.h>

#include <chrono>
#include <fstream>
#include <map>
#include <span>
#include <string_view>

#include "stand_ins/cuda/device.h"

namespace {

template <class T>
nvmlReturn_t Give(T* out, std::type_identity_t<T> value) {
  *out = value;
  return NVML_SUCCESS;
}

// The real library spins while it waits for the driver.
void Spin() {
  const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  while (std::chrono::steady_clock::now() < until) {
  }
}

std::ifstream FileIn(const char* variable) {
  const char* path = std::getenv(variable);
  return path != nullptr ? std::ifstream(path) : std::ifstream();
}

}  // namespace

nvmlReturn_t nvmlInit() { return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  static int handle = 0;
  if (std::string_view(uuid) != "GPU-01020300-0000-0000-0000-000000000000")
    return NVML_ERROR_NOT_FOUND;
  return Give(device, reinterpret_cast<nvmlDevice_t>(&handle));
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t /*device*/, nvmlMemory_v2_t* memory) {
  Spin();
  return memory->version == nvmlMemory_v2 ? Give(&memory->used, 900'000'000)
                                          : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t /*device*/, unsigned* power) {
  return Give(power, 693'000);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t /*device*/, unsigned* limit) {
  return Give(limit, 700'000);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t /*device*/, nvmlClockType_t type,
                                    unsigned* clock) {
  return Give(clock, type == NVML_CLOCK_SM ? 1400 : 2600);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t /*device*/, nvmlTemperatureSensors_t /*sensor*/,
                                      unsigned* /*celsius*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t /*device*/,
                                                       unsigned long long* reasons) {
  return Give(reasons, nvmlClocksEventReasonSwPowerCap | nvmlClocksEventReasonGpuIdle);
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) {
  static unsigned long long types = 0;
  return Give(set, reinterpret_cast<nvmlEventSet_t>(&types));
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t /*device*/, unsigned long long eventTypes,
                                      nvmlEventSet_t set) {
  *reinterpret_cast<unsigned long long*>(set) |= eventTypes;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* data,
                                 unsigned /*timeoutms*/) {
  static std::streampos told = 0;
  std::ifstream file = FileIn("STAND_IN_EVENTS");
  for (file.seekg(told); file >> data->eventType >> data->eventData;) {
    told = file.tellg();
    if (data->eventType == nvmlEventTypeNone) return NVML_ERROR_GPU_IS_LOST;
    if ((data->eventType & *reinterpret_cast<unsigned long long*>(set)) != 0) return NVML_SUCCESS;
  }
  return NVML_ERROR_TIMEOUT;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t /*device*/, unsigned* corrRows,
                                       unsigned* uncRows, unsigned* isPending,
                                       unsigned* failureOccurred) {
  FileIn("STAND_IN_ROWS") >> *corrRows >> *uncRows >> *isPending >> *failureOccurred;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned /*index*/, nvmlDevice_t* device) {
  return Give(device, nullptr);
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* gpmSample) { return Give(gpmSample, nullptr); }
nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t /*gpmSample*/) { return NVML_SUCCESS; }

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t /*device*/, nvmlGpmSample_t /*gpmSample*/) {
  return stand_in::Mode("old_gpu") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

// As an H100 gave them under large products.
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* metricsGet) {
  const std::map<unsigned, double> values{{NVML_GPM_METRIC_SM_UTIL, 61.7},
                                          {NVML_GPM_METRIC_SM_OCCUPANCY, 9.1},
                                          {NVML_GPM_METRIC_ANY_TENSOR_UTIL, 59.7},
                                          {NVML_GPM_METRIC_DRAM_BW_UTIL, 18.9}};
  for (nvmlGpmMetric_t& metric : std::span(metricsGet->metrics, metricsGet->numMetrics)) {
    const auto found = values.find(metric.metricId);
    metric.nvmlReturn =
        found != values.end() ? Give(&metric.value, found->second) : NVML_ERROR_NOT_SUPPORTED;
  }
  return NVML_SUCCESS;
}
