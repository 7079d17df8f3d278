// A CUPTI with only PM sampling. It plays the samples that an H100 gave, from the file that
// STAND_IN_METRICS names, over and over. The first sample, the metrics that are unknown, a busy GPU
// and an overflow are as they were seen there. The other refusals follow CUPTI's documentation.

#include <cupti.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "stand_ins/cuda/device.h"

using stand_in::Mode;

namespace {

struct State {
  State() {
    const char* path = std::getenv("STAND_IN_METRICS");
    std::ifstream file(path != nullptr ? path : "");
    std::string header;
    std::getline(file, header);
    std::istringstream words(header);
    names.assign(std::istream_iterator<std::string>(words), {});
    values.assign(std::istream_iterator<double>(file), {});
  }

  size_t ColumnOf(const char* name) const {
    return static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  }

  std::vector<std::string> names;
  std::vector<double> values;
  uint64_t (*clock)() = nullptr;
  bool enabled = false;
  uint64_t period = 0;
  uint64_t buffered = 0;  // How many samples the GPU's buffer holds.
  uint64_t started = 0;
  uint64_t first = 0;  // These two of those that were last decoded.
  uint64_t count = 0;
};

State& state = *new State();  // NOLINT(bugprone-throwing-static-initialization)

CUptiResult Require(bool holds) { return holds ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION; }

template <class T>
CUptiResult Set(T& place, std::type_identity_t<T> value) {
  place = value;
  return CUPTI_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

CUptiResult cuptiGetResultString(CUptiResult, const char** name) { return Set(*name, "an error"); }

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  return Set(state.clock, clock);
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params*) {
  if (Mode("crashes")) std::abort();
  return Mode("unprivileged") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params* asked) {
  return Set(asked->isSupported,
             asked->architecture = Mode("old_gpu") ? CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED
                                                   : CUPTI_PROFILER_CONFIGURATION_SUPPORTED);
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* chip) {
  return Set(chip->pChipName, "GH100");
}

CUptiResult cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params*) {
  return Mode("busy") || state.enabled ? CUPTI_ERROR_HARDWARE_BUSY : CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params*) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params*) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params*) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params*) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params* add) {
  return Require(
      std::ranges::all_of(std::span(add->ppMetricNames, add->numMetrics),
                          [](auto* name) { return state.ColumnOf(name) < state.names.size(); }));
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params* passes) {
  return Set(passes->numOfPasses, 1);
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params* enable) {
  enable->pPmSamplingObject = reinterpret_cast<CUpti_PmSampling_Object*>(&state);
  return Require(!std::exchange(state.enabled, true));
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params*) {
  return Require(std::exchange(state.enabled, false));
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params* config) {
  state.buffered = Mode("small_buffer") ? 500 : config->hardwareBufferSize / 10240;
  return Set(state.period, config->samplingInterval);
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params*) {
  state.first = state.count = 0;
  return Set(state.started, state.clock());
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params*) { return Require(state.enabled); }

// A sample takes one byte here.
CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params* size) {
  return Set(size->counterDataSize, size->maxSamples);
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params*) {
  return Set(state.first, state.first + std::exchange(state.count, 0));
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params* decode) {
  const uint64_t waiting = ((state.clock() - state.started) / state.period) - state.first;
  if (waiting > state.buffered) return CUPTI_ERROR_OUT_OF_MEMORY;
  return Set(state.count, std::min<uint64_t>(waiting, decode->counterDataImageSize));
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params* info) {
  return Set(info->numCompletedSamples, info->numPopulatedSamples = state.count);
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(
    CUpti_PmSampling_CounterData_GetSampleInfo_Params* times) {
  const uint64_t number = state.first + times->sampleIndex;
  times->endTimestamp = state.started + ((number + 1) * state.period);
  return Set(times->startTimestamp,
             times->endTimestamp - (number == 0 ? 250'000'000 : state.period));
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(
    CUpti_Profiler_Host_EvaluateToGpuValues_Params* asked) {
  const size_t row = (state.first + asked->rangeIndex) * state.names.size() % state.values.size();
  for (size_t at = 0; at < asked->numMetrics; ++at)
    asked->pMetricValues[at] = state.values.at(row + state.ColumnOf(asked->ppMetricNames[at]));
  return CUPTI_SUCCESS;
}

// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
